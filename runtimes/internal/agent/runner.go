// Package agent runs turns on a coding agent that speaks JSON lines on standard input and output
// and keeps each conversation in one append-only file. A [Dialect] supplies the agent's own protocol.
//
// Every attempt gets a new process and a new private directory, so the fenced store is the only
// thing that outlasts it, and any worker can run the next turn.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codingagent"
	"github.com/laneq/laneq/runtimes/internal/child"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// Options describe one agent.
type Options struct {
	codingagent.Settings
	// Name is that of the agent's program, and of its conversation in the store.
	Name string
	// Settle makes steers wait for the debounce window.
	Settle bool
}

// Dialect is one turn's side of an agent's protocol. Its methods are never called concurrently.
type Dialect interface {
	// Prepare fills the private directory, putting the saved conversation there if there is one, and says what to start.
	Prepare(dir string, saved []byte) (child.Spec, error)
	// Begin starts the turn, and returns once it can be steered and interrupted.
	Begin(prompt Batch) error
	// Handle reacts to one line of the agent's output. It may [Turn.Send], but not wait.
	Handle(line []byte) error
	// Steer forwards a batch. Being accepted does not mean that it will be recorded.
	Steer(Batch) (accepted bool, err error)
	// Interrupt stops the turn and its tools.
	Interrupt() error
	// Compact has the agent summarise its history, after the turn. It reports the outcome to [Turn.End].
	Compact() error
	// Steerable is false for a message that needs a turn of its own.
	Steerable(redisq.Message) bool
	// UserMessage reads a line of the conversation file. Either result may be empty.
	UserMessage(line []byte) (id, text string)
	// Entries reads what the model is shown of a line.
	Entries(line []byte) []Entry
	// Prune returns the conversation file without what the agent's compaction has replaced.
	Prune(file []byte) []byte
}

// Runner runs one agent's turns in a bounded number of processes.
type Runner struct {
	Options
	slots chan struct{}
}

// NewRunner completes and checks the options, and clears away what killed workers left on disk.
func NewRunner(opts Options) (*Runner, error) {
	if opts.MaxProcesses < 0 || opts.StallTimeout < 0 {
		return nil, fmt.Errorf("%s: the process limit and the stall timeout cannot be negative", opts.Name)
	}
	opts.MaxProcesses = cmp.Or(opts.MaxProcesses, 8)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, 3*time.Minute)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	if len(opts.Command) == 0 {
		opts.Command = []string{opts.Name}
	}
	if _, err := child.Find(opts.Command[0]); err != nil {
		return nil, fmt.Errorf("%s is not installed: %w", opts.Name, err)
	}
	if err := opts.prepareDirectories(); err != nil {
		return nil, fmt.Errorf("%s: %w", opts.Name, err)
	}
	return &Runner{Options: opts, slots: make(chan struct{}, opts.MaxProcesses)}, nil
}

func (o *Options) prepareDirectories() (err error) {
	if _, err := os.ReadDir(o.Home); o.Home != "" && err != nil {
		return fmt.Errorf("home: %w", err)
	}
	if o.Dir == "" {
		// Not the temporary directory, which Codex's sandbox lets commands write to.
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("set a directory for the agent's files: %w", err)
		}
		o.Dir = filepath.Join(cache, "laneq", o.Name)
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if o.Workspace == "" {
		o.Workspace = filepath.Join(o.Dir, "workspace")
		if err := os.MkdirAll(o.Workspace, 0o700); err != nil {
			return err
		}
	}
	if o.Workspace, err = filepath.Abs(o.Workspace); err != nil {
		return err
	}
	if _, err := os.ReadDir(o.Workspace); err != nil {
		return fmt.Errorf("workspace: %w", err)
	}
	probe, err := newScratch(o.Dir)
	if err != nil {
		return err
	}
	return probe.remove()
}

// Run runs one attempt, speaking the dialect that it gets for the turn.
func (r *Runner) Run(ctx context.Context, run *redisq.Run, dialect func(*Turn) Dialect) (redisq.Reply, error) {
	reply, err := r.run(ctx, run, dialect)
	return reply, reason.Report(ctx, r.Logger, run, err)
}

func (r *Runner) run(ctx context.Context, run *redisq.Run, dialect func(*Turn) Dialect) (redisq.Reply, error) {
	run.Progress(redisq.ActivitySlot)
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return redisq.Reply{}, context.Cause(ctx)
	}
	run.Progress(redisq.ActivityNone)

	dir, err := newScratch(r.Dir)
	if err != nil {
		return redisq.Reply{}, redisq.Retry(err)
	}
	defer func() {
		if err := dir.remove(); err != nil {
			r.Logger.Warn("the agent's files were not removed", "error", err)
		}
	}()

	t := &Turn{options: r.Options, run: run}
	t.dialect = dialect(t)
	err = t.attempt(ctx, dir.path)
	if err != nil && ctx.Err() != nil {
		return redisq.Reply{}, context.Cause(ctx)
	}
	return t.reply(), t.verdict(ctx, err)
}
