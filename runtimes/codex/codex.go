// Package codex runs turns on OpenAI's Codex, through `codex app-server`.
//
// The conversation lives in the run's store, so the next turn can run on any worker. Steers wait for the
// debounce window and go as one batch. A message whose data is {"codex": "review"} or {"codex": "compact"}
// asks for that kind of turn, during which other messages wait.
package codex

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agent"
)

// Access is what the agent's tools may do on the worker's machine, and therefore what chat users may.
type Access string

// All but AccessNone give a shell, under the Codex sandbox of that name.
const (
	AccessNone           Access = "none"               // no shell, and no file read or written
	AccessReadOnly       Access = "read-only"          // reads whatever the worker's user can
	AccessWorkspaceWrite Access = "workspace-write"    // also writes in the workspace and the temporary directory
	AccessFull           Access = "danger-full-access" // no sandbox
)

// Config configures the runtime. The zero value is a Codex without access to the machine, on the user's own login.
type Config struct {
	// Command is the program and any arguments before "app-server". Default: codex, from PATH.
	Command []string
	// Home is a Codex home to take the login, config.toml, AGENTS.md, rules and skills from. Chat users get
	// its MCP servers and hooks, whatever Access is. Default: only the login, from ~/.codex.
	Home string
	// Model overrides the model of Home or Codex's default.
	Model string
	// Instructions are given to the model as developer instructions.
	Instructions string
	// Env is added to the process's environment, which otherwise has little more than PATH, HOME and the locale.
	Env map[string]string

	// Access is what tools may do. Default: AccessNone.
	Access Access
	// Approve accepts Codex's requests to run a command or change a file beyond its sandbox. Default: they are declined.
	Approve bool
	// Workspace is the agent's working directory, shared by all sessions. Default: "workspace" under Dir.
	Workspace string

	// Dir holds each running turn's private files. Default: laneq/codex in the user's cache directory.
	Dir string
	// MaxProcesses bounds the Codex processes, one for each running turn. Further runs wait. Default: 8.
	MaxProcesses int
	// StallTimeout interrupts a turn that is silent for this long outside a tool call. Default: 3 minutes.
	StallTimeout time.Duration
	// Logger gets warnings about saves and files. Default: slog's.
	Logger *slog.Logger
}

// New returns the handler. It fails if Codex is not installed or the configuration is wrong.
func New(cfg Config) (redisq.Handler, error) {
	if len(cfg.Command) == 0 {
		cfg.Command = []string{"codex"}
	}
	if cfg.Access == "" {
		cfg.Access = AccessNone
	}
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("codex: %w", err)
	}
	runner, err := agent.NewRunner(agent.Options{
		Name: "codex", Program: cfg.Command[0], Dir: cfg.Dir, Workspace: cfg.Workspace,
		MaxProcesses: cfg.MaxProcesses, StallTimeout: cfg.StallTimeout, Logger: cfg.Logger, Settle: true,
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		kind, err := turnKindOf(run)
		if err != nil {
			return redisq.Reply{}, err
		}
		return runner.Run(ctx, run, func(t *agent.Turn) agent.Dialect {
			return &client{config: cfg, turn: t, kind: kind, reviewInstructions: run.Messages[0].Text}
		})
	}, nil
}

func (c Config) check() error {
	if choices := []Access{AccessNone, AccessReadOnly, AccessWorkspaceWrite, AccessFull}; !slices.Contains(choices, c.Access) {
		return fmt.Errorf("access is %q, and must be one of %q", c.Access, choices)
	}
	if c.Approve && c.Access == AccessNone {
		return errors.New(`there is nothing to approve while access is "none"`)
	}
	if c.Home != "" {
		if _, err := os.ReadDir(c.Home); err != nil {
			return fmt.Errorf("home: %w", err)
		}
	}
	return nil
}
