// Package pi runs turns on the Pi coding agent, through `pi --mode rpc`.
//
// The conversation lives in the run's store, so the next turn can run on any worker. Steers are
// forwarded as they come and enter after the tool batch: all at once, or in mode "queue" one per boundary.
package pi

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agent"
)

// Config configures the runtime. The zero value is a Pi without tools, on the user's own login and default model.
type Config struct {
	// Command is the program and any further arguments, such as --extension or --skill, since Pi
	// is told to discover neither. Default: pi, from PATH.
	Command []string
	// Home is a Pi agent directory to take the login, models, settings and instructions from. Default: ~/.pi/agent.
	Home string
	// Model overrides the model of Home, as "provider/id".
	Model string
	// Instructions are added to Pi's system prompt.
	Instructions string
	// Env is added to the process's environment, which otherwise has little more than PATH, HOME and the locale.
	Env map[string]string

	// Tools names the tools to turn on, such as read, bash, edit and write. Pi has no sandbox and asks
	// for no approval, so through them chat users can do whatever the worker's user can. Default: none.
	Tools []string
	// Workspace is the agent's working directory, shared by all sessions. Default: "workspace" under Dir.
	Workspace string

	// Dir holds each running turn's private files. Default: laneq/pi in the user's cache directory.
	Dir string
	// MaxProcesses bounds the Pi processes, one for each running turn. Further runs wait. Default: 8.
	MaxProcesses int
	// StallTimeout interrupts a turn that is silent for this long outside a tool call. Default: 3 minutes.
	StallTimeout time.Duration
	// Logger gets warnings about saves and files. Default: slog's.
	Logger *slog.Logger
}

// New returns the handler. It fails if Pi is not installed or the configuration is wrong.
func New(cfg Config) (redisq.Handler, error) {
	if len(cfg.Command) == 0 {
		cfg.Command = []string{"pi"}
	}
	if cfg.Home != "" {
		if _, err := os.ReadDir(cfg.Home); err != nil {
			return nil, fmt.Errorf("pi: home: %w", err)
		}
	} else if home, err := os.UserHomeDir(); err == nil {
		cfg.Home = filepath.Join(home, ".pi", "agent")
	}
	if _, err := cfg.settings(); err != nil {
		return nil, fmt.Errorf("pi: %w", err)
	}
	runner, err := agent.NewRunner(agent.Options{
		Name: "pi", Program: cfg.Command[0], Dir: cfg.Dir, Workspace: cfg.Workspace,
		MaxProcesses: cfg.MaxProcesses, StallTimeout: cfg.StallTimeout, Logger: cfg.Logger,
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return runner.Run(ctx, run, func(t *agent.Turn) agent.Dialect { return &client{config: cfg, turn: t} })
	}, nil
}
