package pi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/child"
)

// Prepare makes a Pi agent directory under dir, because the steering mode can only be set in its settings file.
func (c *client) Prepare(dir string, saved []byte) (child.Spec, error) {
	// Pi would move a conversation that lay in the agent directory itself.
	home, session := filepath.Join(dir, "agent"), filepath.Join(dir, "session.jsonl")
	if err := c.config.fillHome(home); err != nil {
		return child.Spec{}, err
	}
	if len(saved) > 0 {
		if err := restore(session, c.config.Workspace, saved); err != nil {
			return child.Spec{}, fmt.Errorf("restore the conversation: %w", err)
		}
	}
	c.turn.Track(session)
	env := map[string]string{"PI_OFFLINE": "1"} // or every turn would fetch the model catalog
	maps.Copy(env, c.config.Env)
	env["PI_CODING_AGENT_DIR"] = home
	return child.Spec{Command: c.config.commandLine(session), Dir: c.config.Workspace, Env: env}, nil
}

func (c Config) commandLine(session string) []string {
	line := slices.Concat(c.Command, []string{
		"--mode", "rpc", "--session", session,
		"--no-extensions", "--no-skills", "--no-prompt-templates", "--no-approve",
	})
	if len(c.Tools) == 0 {
		line = append(line, "--no-tools", "--no-mcp", "--no-context-files")
	} else {
		line = append(line, "--tools", strings.Join(c.Tools, ","))
	}
	if c.Model != "" {
		line = append(line, "--model", c.Model)
	}
	if c.Instructions != "" {
		// Pi reads the argument as a file if one has that name, which none with a final newline will.
		line = append(line, "--append-system-prompt", c.Instructions+"\n")
	}
	return line
}

func (c Config) fillHome(home string) error {
	settings, err := c.settingsFile()
	if err != nil {
		return err
	}
	if err := os.Mkdir(home, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(home, "settings.json"), settings, 0o600); err != nil || c.Home == "" {
		return err
	}
	return agent.Borrow(c.Home, home, "auth.json", "models.json", "models-store.json", "bin", "AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md")
}

// settingsFile returns the operator's settings, changed where a queue needs it.
func (c Config) settingsFile() ([]byte, error) {
	var operators object
	if c.Home != "" {
		path := filepath.Join(c.Home, "settings.json")
		file, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(bytes.TrimPrefix(file, []byte("\uFEFF")), &operators)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	settings := object{"steeringMode": "all", "packages": []string{}} // Pi would install the packages anew for every turn
	for name, value := range operators {
		if _, ours := settings[name]; !ours {
			settings[name] = value
		}
	}
	settings["retry"] = reportingRetryAfter(settings["retry"])
	return json.Marshal(settings)
}

// reportingRetryAfter makes Pi name a provider's Retry-After in its error, unless the operator has set provider retries.
// Pi does so only when it may repeat the request, but not wait that long.
func reportingRetryAfter(operators any) object {
	retry := object{"provider": object{"maxRetries": 1, "maxRetryDelayMs": 1}}
	if own, ok := operators.(object); ok {
		maps.Copy(retry, own)
	}
	return retry
}
