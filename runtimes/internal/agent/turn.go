package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/child"
)

const (
	// interruptGrace is how long an interrupted agent has to wind down. With the time that its process
	// gets to exit, it leaves room for a save within the queue's grace for an abort.
	interruptGrace = 5 * time.Second
	// A growing conversation is saved this often, or less when saving would take over a tenth of the time.
	checkpointPause = 500 * time.Millisecond
	// startPatience is the least time that an agent gets to start up, however short the stall timeout.
	startPatience = time.Minute
	maxLineBytes  = 256 << 20
)

const (
	toolWarning = "Tools may have run of which you have no record or result, so check before you repeat anything that has side effects."
	// CutOff opens the prompt of an attempt that takes over from another.
	CutOff = "[You were cut off. " + toolWarning + "]"
	// Nudge is the prompt when the conversation already has all of the turn's messages, but the turn has not been completed.
	Nudge = CutOff + " [Carry on with the messages above, and give any answer that is still due.]"
)

// Turn is one attempt at a run, as a [Dialect] sees it. Everything happens on the handler's goroutine.
type Turn struct {
	options Options
	run     *redisq.Run
	dialect Dialect
	ctx     context.Context // also ends when the agent stalls
	stall   *time.Timer

	process *child.Process
	lines   chan []byte

	conversation conversation
	batches      batches
	steering     steering
	output       output
	ended        bool
	outcome      error
	brokeOff     error // set when the attempt must end to take text back
	waitingOut   error // the rate limit that explains the agent's present silence
}

func (t *Turn) attempt(ctx context.Context, dir string) error {
	start, err := t.restore(ctx)
	if err != nil {
		return err
	}
	prompt := t.batches.add(start.prompt, t.conversation.missing)
	spec, err := t.dialect.Prepare(dir, start.file)
	if err != nil {
		return err
	}
	if t.process, err = child.Start(spec); err != nil {
		return fmt.Errorf("%w: %w", errAgentLost, err)
	}
	t.run.KeepSegment()
	err = t.supervise(ctx, prompt.Batch)
	// The process is gone, so the file is final.
	saveErr := t.save(context.WithoutCancel(ctx))
	t.run.HandBack(t.batches.unrecordedIDs()...)
	if errors.Is(saveErr, redisq.ErrTooLarge) {
		if saveErr = t.saveRecap(context.WithoutCancel(ctx), saveErr); saveErr != nil {
			return errors.Join(saveErr, err)
		}
		if errors.Is(err, errNotCompacted) {
			return nil
		}
	}
	return cmp.Or(err, saveErr)
}

// supervise plays the turn and ends the process, also one that has stopped reading or answering.
func (t *Turn) supervise(ctx context.Context, prompt Batch) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.ctx = ctx
	t.stall = time.AfterFunc(max(startPatience, t.options.StallTimeout), func() {
		cancel(fmt.Errorf("%w: %s has gone silent", redisq.ErrStalled, t.options.Name))
	})
	defer t.stall.Stop()

	t.lines = make(chan []byte, 64)
	go t.readLines()
	defer t.closeProcess()
	defer context.AfterFunc(ctx, func() {
		// Without the fence, another worker may be running this session already.
		if !errors.Is(context.Cause(ctx), redisq.ErrFenced) {
			time.Sleep(interruptGrace)
		}
		_ = t.process.Close()
	})()

	err := t.play(prompt)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (t *Turn) play(prompt Batch) error {
	if err := t.dialect.Begin(prompt); err != nil {
		return err
	}
	t.Progress()
	if err := t.follow(); err != nil {
		return err
	}
	switch {
	case !t.ended:
		return errors.Join(context.Cause(t.ctx), t.brokeOff, t.dialect.Interrupt())
	case t.brokeOff != nil || t.outcome != nil:
		return cmp.Or(t.brokeOff, t.outcome)
	case len(t.output.current.messages) == 0 && !t.output.mayBeEmpty:
		_ = t.fitToStore() // the last save tells whether it has worked
		return errEmptyReply
	default:
		return t.fitToStore()
	}
}

// follow relays output and steers until the turn or its context ends.
func (t *Turn) follow() (err error) {
	ctx, stopTaking := context.WithCancel(t.ctx)
	defer t.abandonTake()
	defer stopTaking()
	checkpoint := time.NewTimer(checkpointPause)
	defer checkpoint.Stop()
	for err == nil && !t.ended && t.brokeOff == nil && ctx.Err() == nil {
		select {
		case line, open := <-t.lines:
			err = t.handle(line, open)
		case steers := <-t.nextSteers(ctx):
			err = t.forward(steers)
		case <-checkpoint.C:
			checkpoint.Reset(max(checkpointPause, 10*t.checkpoint()))
		case <-ctx.Done():
		}
	}
	return err
}

// checkpoint saves for the sake of a later attempt, and returns how long that took. The turn can go on without it.
func (t *Turn) checkpoint() time.Duration {
	start := time.Now()
	if err := t.save(t.ctx); err != nil && t.ctx.Err() == nil {
		t.options.Logger.Warn("checkpoint failed", "session", t.run.Session, "error", err)
	}
	return time.Since(start)
}

func (t *Turn) readLines() {
	defer close(t.lines)
	lines := bufio.NewScanner(t.process)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		t.lines <- bytes.Clone(lines.Bytes())
	}
}

// closeProcess keeps reading meanwhile, or an agent with more to say could not exit.
func (t *Turn) closeProcess() {
	go func() {
		for range t.lines {
		}
	}()
	_ = t.process.Close()
}

func (t *Turn) handle(line []byte, open bool) error {
	if !open {
		return t.lost()
	}
	if err := t.dialect.Handle(line); err != nil {
		return fmt.Errorf("handle %.200q from %s: %w", line, t.options.Name, err)
	}
	return nil
}

func (t *Turn) lost() error { return fmt.Errorf("%w: %w", errAgentLost, t.process.Failure()) }

// Send writes one JSON line to the agent.
func (t *Turn) Send(message any) error {
	if err := json.NewEncoder(t.process).Encode(message); err != nil {
		return t.lost()
	}
	return nil
}

// Until handles the agent's output until done is true.
func (t *Turn) Until(done func() bool) error {
	for !done() {
		line, open := <-t.lines
		if err := t.handle(line, open); err != nil {
			return err
		}
	}
	return nil
}

// End reports that the agent has ended the turn, with its failure or nil.
func (t *Turn) End(outcome error) { t.ended, t.outcome = true, outcome }

// EndUnasked reports that the agent has dealt with the prompt without its model, so that no answer is due.
func (t *Turn) EndUnasked() { t.ended, t.output.mayBeEmpty = true, true }

// Ended is true once [Turn.End] has been called.
func (t *Turn) Ended() bool { return t.ended }

// Stopped returns why the turn must stop, or nil while it may go on.
func (t *Turn) Stopped() error { return context.Cause(t.ctx) }
