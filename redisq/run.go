package redisq

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/slots"
	"github.com/laneq/laneq/redisq/internal/store"
)

// TurnKind says how a turn was formed.
type TurnKind string

// The kinds of turn.
const (
	TurnMessage TurnKind = "message" // one message
	TurnCollect TurnKind = "collect" // several messages in collect mode
	TurnSummary TurnKind = "summary" // messages that the cap folded
)

// A Run is one attempt at a turn, as its handler sees it. Its methods are safe
// for concurrent use, and return [ErrFenced] once the attempt may no longer write.
type Run struct {
	// ID is the same in every attempt.
	ID      string
	Session string
	Lane    string
	// Attempt counts from 1.
	Attempt int
	// Fence rises with every attempt in the session. Pass it to other systems so that they can refuse a stale one.
	Fence int64
	Kind  TurnKind
	// Messages is the turn. The first gives the run its owner, scope, route, stream and timeout.
	Messages []Message
	// Steers are those that earlier attempts took. They are part of this attempt's input.
	Steers []Message
	// Waited is how long the turn, or a later attempt, waited to start.
	Waited time.Duration

	worker   *worker
	caller   *store.Caller
	slot     *slots.Lane
	failures int
	deadline time.Time
	ctx      context.Context
	cancel   context.CancelCauseFunc
	stopping atomic.Bool
	ended    atomic.Bool
	children atomic.Int64
	output   output
	steering steering
	holds    holds
}

// An Input is one thing to show a model.
type Input struct {
	// IDs are the messages that it stands for.
	IDs []string
	// Text names their senders, where they have one.
	Text string
}

func (m Message) line() modes.Line { return modes.Line{Sender: m.Sender, Text: m.Text} }

// Input returns the message as a model should see it.
func (m Message) Input() Input { return Input{IDs: []string{m.ID}, Text: modes.Attribute(m.line())} }

func idsOf(messages []Message) []string {
	ids := make([]string, len(messages))
	for i := range messages {
		ids[i] = messages[i].ID
	}
	return ids
}

func (r *Run) turnPrompt() string {
	if r.Kind == TurnMessage {
		return r.Messages[0].Text
	}
	lines := make([]modes.Line, len(r.Messages))
	for i, m := range r.Messages {
		lines[i] = m.line()
	}
	if r.Kind == TurnSummary {
		return modes.SummaryPrompt(lines)
	}
	return modes.CollectPrompt(lines)
}

// Prompt returns the turn as one text, followed by the steers of earlier attempts.
func (r *Run) Prompt() string {
	parts := []string{r.turnPrompt()}
	for _, steer := range r.Steers {
		parts = append(parts, steer.Text)
	}
	return strings.Join(parts, "\n\n")
}

// Inputs returns the turn and then each steer of earlier attempts. Unlike
// [Run.Prompt] it shows every sender, and lets an attempt skip what [Saved] contains.
func (r *Run) Inputs() []Input {
	inputs := []Input{r.Messages[0].Input()}
	if r.Kind != TurnMessage {
		inputs[0] = Input{IDs: idsOf(r.Messages), Text: r.turnPrompt()}
	}
	for _, steer := range r.Steers {
		inputs = append(inputs, steer.Input())
	}
	return inputs
}

// step applies an input if this attempt holds the fence. It waits out any outage that the lease survives.
func (r *Run) step[T any](ctx context.Context, change *store.Change, input func(*session.Session) T) (T, error) {
	type outcome struct {
		result T
		held   bool
	}
	o, err := r.caller.Step(ctx, r.Session, change, func(s *session.Session) (o outcome) {
		if o.held = r.holdsFence(s); o.held {
			o.result = input(s)
		}
		return o
	})
	if err == nil && !o.held {
		r.stop(ErrFenced)
		err = ErrFenced
	}
	return o.result, err
}

// apply is step without the wait. then, if set, follows on the caller's goroutine.
func (r *Run) apply(input func(*session.Session), then func()) {
	held := false
	r.caller.Apply(r.Session, &store.Change{
		Step: func(s *session.Session) {
			if held = r.holdsFence(s); held {
				input(s)
			}
		},
		Done: func(err error) {
			if r.worker.logFailure(r.Session, err); err == nil && !held {
				r.stop(ErrFenced)
			}
			if then != nil {
				then()
			}
		},
	})
}

func (r *Run) holdsFence(s *session.Session) bool { return s.HeldBy(r.worker.lease.Token(), r.Fence) }

// Saved is a value in a session's store.
type Saved struct {
	// Data is nil if nothing was saved.
	Data []byte
	// IDs are the messages of this run that Data contains, as an earlier save of this run said.
	IDs []string
}

// Contains reports whether the saved value has the input already.
func (s Saved) Contains(input Input) bool {
	return !slices.ContainsFunc(input.IDs, func(id string) bool { return !slices.Contains(s.IDs, id) })
}

// Load returns what this or an earlier run of the session saved under a name.
func (r *Run) Load(ctx context.Context, name string) (Saved, error) {
	if err := checkRequired("name", name); err != nil {
		return Saved{}, err
	}
	return r.step(ctx, nil, func(s *session.Session) Saved {
		value, ids := s.Load(name)
		if value == "" {
			return Saved{}
		}
		return Saved{Data: []byte(value), IDs: ids}
	})
}

// Save stores data for the session's later attempts and runs, on any worker. In
// the same step it notes that the data contains the given messages, beside
// those that this run noted before. Empty data deletes the value.
//
// A run that has been told to stop may still save: pass [context.WithoutCancel].
func (r *Run) Save(ctx context.Context, name string, data []byte, ids ...string) error {
	var tooMuch error
	if limit := r.worker.queue.config.Limits.StoreBytes; len(data) > limit {
		tooMuch = tooLarge("the saved value", len(data), limit)
	}
	if err := cmp.Or(checkRequired("name", name), tooMuch); err != nil {
		return err
	}
	value, ids := string(data), slices.Clone(ids)
	_, err := r.step(ctx, nil, func(s *session.Session) bool {
		s.Save(name, value, ids)
		return true
	})
	return err
}
