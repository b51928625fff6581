package redisq

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type steering struct {
	offered chan struct{}

	// taking is held across a take, so that a run cannot end without knowing what it took.
	taking sync.Mutex

	mu         sync.Mutex
	taken      []Message
	entries    map[string]string // of the taken steers, by id
	handedBack []string
}

func (s *steering) note(messages []Message, entries []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[string]string{}
	}
	s.taken = append(s.taken, messages...)
	for i := range messages {
		s.entries[messages[i].ID] = entries[i]
	}
}

// close waits for any take, and returns the entries to hand back.
func (s *steering) close() string {
	s.taking.Lock()
	defer s.taking.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.handedBack, ",")
}

// Steering returns a channel that gets a value when [Run.TakeSteering] may have
// something new. It is for agents that must be sent steers as they come; a
// handler that reaches its own boundaries need only take at each.
func (r *Run) Steering() <-chan struct{} { return r.steering.offered }

// TakeSteering is the run's boundary: it returns the messages on offer, in
// order, including every one acknowledged before the call. They now share the
// run's outcome, and later text goes into a new segment.
//
// If it returns an error, it has taken nothing.
func (r *Run) TakeSteering(ctx context.Context) ([]Message, error) {
	messages, _, err := r.take(ctx, false)
	return messages, err
}

// TakeSettledSteering is like [Run.TakeSteering], but if there is an offer it
// first waits until the session has been quiet for that message's debounce.
func (r *Run) TakeSettledSteering(ctx context.Context) ([]Message, error) {
	for {
		messages, wait, err := r.take(ctx, true)
		if wait == 0 {
			return messages, err
		}
		sleep(ctx, wait)
	}
}

func (r *Run) take(ctx context.Context, settle bool) (messages []Message, wait time.Duration, err error) {
	r.steering.taking.Lock()
	defer r.steering.taking.Unlock()
	if ctx.Err() != nil {
		return nil, 0, ctx.Err()
	}
	if r.ended.Load() {
		return nil, 0, ErrFenced
	}
	// The answer may hold messages, so it is awaited even if ctx ends.
	a := r.do(context.Background(), r.op("run.take", strconv.Itoa(r.output.beforeTake()), flag(settle)))
	wait, entries := a.line.duration(), splitList(a.line.next())
	if len(entries) == 0 {
		return nil, wait, a.err
	}
	if messages, entries, err = r.attached(entries, a); err != nil {
		return nil, 0, err
	}
	r.steering.note(messages, entries)
	if r.ended.Load() {
		r.HandBack(idsOf(messages)...)
		return nil, 0, ErrFenced
	}
	r.output.afterTake(messages)
	poke(r.steering.offered) // a message in queue mode may have been left for the next boundary
	return messages, 0, nil
}

// attached decodes the messages that came with an answer, fetching them again
// if they were lost. It returns the entries of those that still exist.
func (r *Run) attached(entries []string, a answer) ([]Message, []string, error) {
	for a.repeated {
		a = r.do(context.Background(), sessionOp("claim.fetch", r.token, strings.Join(entries, ",")))
		entries = splitList(string(a.line))
	}
	return decodeMessages(r.Session, a.attached), entries, a.err
}

// Taken returns the steers that this and earlier attempts have taken, in order.
func (r *Run) Taken() []Message {
	r.steering.mu.Lock()
	defer r.steering.mu.Unlock()
	return slices.Clone(r.steering.taken)
}

// HandBack says that the agent never saw these steers. When the attempt ends
// they are waiting again, in order. Ids that are not of taken steers are ignored.
func (r *Run) HandBack(ids ...string) {
	r.steering.mu.Lock()
	defer r.steering.mu.Unlock()
	for _, id := range ids {
		if entry, taken := r.steering.entries[id]; taken {
			r.steering.handedBack = append(r.steering.handedBack, entry)
		}
	}
}

// AcceptSteering says whether messages are offered to this attempt. At first they are.
func (r *Run) AcceptSteering(ctx context.Context, accept bool) error {
	err := r.do(ctx, r.op("run.accept_steering", flag(accept))).err
	if accept {
		poke(r.steering.offered)
	}
	return err
}
