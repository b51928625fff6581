//go:build agents

// Package realagents tests the codex and pi runtimes with the real agents, in real worker processes,
// against a scripted model. Run it with `make test-agents`.
package realagents

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
)

type object = map[string]any

// agent is what differs between Codex and Pi in a test.
type agent struct {
	name string
	// configure fills the agent's home, and returns its settings for the config file.
	configure func(t *testing.T, home, modelURL string) object
	// withShell holds the settings that give the agent a shell.
	withShell object
	shell     func(command string) modeltest.Function
}

var codex = agent{
	name: "codex",
	configure: func(t *testing.T, home, modelURL string) object {
		write(t, filepath.Join(home, "config.toml"), fmt.Sprintf(`
			model = "scripted"
			model_provider = "test"
			check_for_update_on_startup = false
			web_search = "disabled"
			analytics.enabled = false
			feedback.enabled = false

			[features]
			plugins = false
			remote_plugin = false
			apps = false
			model_catalog_lookup = false
			unbounded_connection_retries = false

			[model_providers.test]
			name = "test"
			base_url = %q
			wire_api = "responses"
			env_key = "MODEL_KEY"
			request_max_retries = 0
			stream_max_retries = 1
		`, serveResponses(t, modelURL)))
		return object{"env": object{"MODEL_KEY": "dummy"}}
	},
	withShell: object{"access": "danger-full-access"},
	shell: func(command string) modeltest.Function {
		return function("exec_command", object{"cmd": command, "login": false, "yield_time_ms": 30000})
	},
}

var pi = agent{
	name: "pi",
	configure: func(t *testing.T, home, modelURL string) object {
		write(t, filepath.Join(home, "models.json"), encode(object{"providers": object{"test": object{
			"baseUrl": modelURL, "api": "openai-completions", "apiKey": "dummy", "models": []object{{"id": "scripted"}},
		}}}))
		write(t, filepath.Join(home, "settings.json"), encode(object{
			"enableAnalytics": false, "cacheWarming": "off", "retry": object{"maxRetries": 1, "baseDelayMs": 200},
			"compaction": object{"keepRecentTokens": 1},
		}))
		return object{"model": "test/scripted", "env": object{"PI_OFFLINE": "1"}}
	},
	withShell: object{"tools": []string{"bash"}},
	shell:     func(command string) modeltest.Function { return function("bash", object{"command": command}) },
}

func forEachAgent(t *testing.T, test func(*testing.T, agent)) {
	for _, a := range []agent{codex, pi} {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

func function(name string, arguments object) modeltest.Function {
	return modeltest.Function{Name: name, Arguments: encode(arguments)}
}

func encode(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
