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
	"slices"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codingagent"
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
	codingagent.Settings
	// Access is what tools may do. Default: AccessNone.
	Access Access
	// Approve accepts Codex's requests to run a command or change a file beyond its sandbox. Default: they are declined.
	Approve bool
}

// New returns the handler. It fails if Codex is not installed or the configuration is wrong.
func New(cfg Config) (redisq.Handler, error) {
	if cfg.Access == "" {
		cfg.Access = AccessNone
	}
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("codex: %w", err)
	}
	runner, err := agent.NewRunner(agent.Options{Settings: cfg.Settings, Name: "codex", Settle: true})
	if err != nil {
		return nil, err
	}
	cfg.Settings = runner.Settings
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
	return nil
}
