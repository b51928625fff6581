package codex

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/child"
)

var (
	// featuresOff do not fit a queue: a steer would discard the model's stream, a goal would start
	// turns of its own, and a daemon would outlive the run.
	featuresOff = []string{"instant_interrupt", "goals", "daemon_auto_start", "daemon_updates"}
	// featuresOffWithoutAccess reach the machine, or the accounts that are connected to the login.
	featuresOffWithoutAccess = []string{
		"shell_tool", "shell_snapshot", "view_image", "image_generation", "browser_use", "computer_use",
		"apps", "plugins", "remote_plugin", "tool_suggest", "multi_agent",
	}
	settingsWithoutAccess = []string{"agents.enabled=false", "skills.include_instructions=false", "skills.bundled.enabled=false"}
)

// Prepare makes dir a Codex home. A shared one would keep its own, soon stale, index of every conversation.
func (c *client) Prepare(dir string, saved []byte) (child.Spec, error) {
	if err := c.config.borrowHome(dir); err != nil {
		return child.Spec{}, err
	}
	if len(saved) > 0 {
		if err := c.restore(dir, saved); err != nil {
			return child.Spec{}, fmt.Errorf("restore the conversation: %w", err)
		}
	}
	env := map[string]string{}
	maps.Copy(env, c.config.Env)
	env["CODEX_HOME"] = dir
	if c.config.Access == AccessNone {
		// No execution environment at all. Without its shell, Codex could still read files through apply_patch.
		env["CODEX_EXEC_SERVER_URL"] = "none"
	}
	return child.Spec{Command: c.config.commandLine(), Dir: c.config.Workspace, Env: env}, nil
}

func (c Config) borrowHome(dir string) error {
	if c.Home != "" {
		return agent.Borrow(c.Home, dir, "auth.json", ".credentials.json", "config.toml", "hooks.json", "AGENTS.md", "rules", "skills")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return agent.Borrow(filepath.Join(home, ".codex"), dir, "auth.json")
	}
	return nil
}

func (c Config) commandLine() []string {
	line := slices.Concat(c.Command, []string{"app-server"})
	flag := func(name string, values []string) {
		for _, value := range values {
			line = append(line, name, value)
		}
	}
	flag("--disable", featuresOff)
	if c.Access == AccessNone {
		flag("--disable", featuresOffWithoutAccess)
		flag("--config", settingsWithoutAccess)
	}
	return line
}
