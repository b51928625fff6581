package redisq

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/timing"
)

type steering struct {
	offered chan struct{}

	// taking is held across a take, so that a run cannot end without knowing what it took.
	taking sync.Mutex

	mu         sync.Mutex
	taken      []Message
	seqs       map[string]uint64 // of the taken steers, by id
	handedBack []uint64
}

func (s *steering) note(messages []Message, entries []*session.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seqs == nil {
		s.seqs = map[string]uint64{}
	}
	s.taken = append(s.taken, messages...)
	for _, e := range entries {
		s.seqs[e.Id] = e.Seq
	}
}

// close waits for any take, and returns the steers to hand back.
func (s *steering) close() []uint64 {
	s.taking.Lock()
	defer s.taking.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.handedBack)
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
		timing.Sleep(ctx, wait)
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
	segment := r.output.beforeTake()
	// The answer may hold messages, so it is awaited even if ctx ends.
	taken, err := r.step(context.Background(), nil, func(s *session.Session) session.Taken { return s.Take(segment, settle) })
	if len(taken.Entries) == 0 {
		return nil, durationOf(taken.Wait), err
	}
	messages = messagesOf(r.Session, taken.Entries)
	r.steering.note(messages, taken.Entries)
	if r.ended.Load() {
		r.HandBack(idsOf(messages)...)
		return nil, 0, ErrFenced
	}
	r.output.afterTake(messages)
	timing.Poke(r.steering.offered) // a message in queue mode may have been left for the next boundary
	return messages, 0, nil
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
		if seq, taken := r.steering.seqs[id]; taken {
			r.steering.handedBack = append(r.steering.handedBack, seq)
		}
	}
}

// AcceptSteering says whether messages are offered to this attempt. At first they are.
func (r *Run) AcceptSteering(ctx context.Context, accept bool) error {
	_, err := r.step(ctx, nil, func(s *session.Session) bool {
		s.AcceptSteering(accept)
		return true
	})
	if accept {
		timing.Poke(r.steering.offered)
	}
	return err
}
