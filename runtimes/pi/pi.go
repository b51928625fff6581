// Package pi runs turns on the Pi coding agent, through `pi --mode rpc`.
//
// The conversation lives in the run's store, so the next turn can run on any worker. Steers are
// forwarded as they come and enter after the tool batch: all at once, or in mode "queue" one per boundary.
package pi

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codingagent"
	"github.com/laneq/laneq/runtimes/internal/agent"
)

// Config configures the runtime. The zero value is a Pi without tools, on the user's own login and default model.
type Config struct {
	codingagent.Settings
	// Tools names the tools to turn on, such as read, bash, edit and write. Pi has no sandbox and asks
	// for no approval, so through them chat users can do whatever the worker's user can. Default: none.
	Tools []string
}

// New returns the handler. It fails if Pi is not installed or the configuration is wrong.
func New(cfg Config) (redisq.Handler, error) {
	runner, err := agent.NewRunner(agent.Options{Settings: cfg.Settings, Name: "pi"})
	if err != nil {
		return nil, err
	}
	cfg.Settings = runner.Settings
	if home, err := os.UserHomeDir(); err == nil && cfg.Home == "" {
		cfg.Home = filepath.Join(home, ".pi", "agent")
	}
	if _, err := cfg.settingsFile(); err != nil {
		return nil, fmt.Errorf("pi: %w", err)
	}
	return func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return runner.Run(ctx, run, func(t *agent.Turn) agent.Dialect { return &client{config: cfg, turn: t} })
	}, nil
}
