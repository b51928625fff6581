package redisq

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/laneq/laneq/redisq/internal/slots"
)

// holds are the slots that a run has in lanes other than its own.
type holds struct {
	mu     sync.Mutex
	byLane map[string]*hold
	closed bool
}

type hold struct {
	lane         *slots.Lane
	users, count int
}

// WithLane calls f while the run also holds a slot of another lane, waiting
// for one ahead of that lane's new turns. For a lane that the run holds
// already, it just calls f.
func (r *Run) WithLane(ctx context.Context, lane string, f func(context.Context) error) error {
	if err := checkRequired("lane", lane); err != nil {
		return err
	}
	if lane == r.Lane {
		return f(ctx)
	}
	if !r.reuseHold(lane) {
		restore := r.output.during(ActivitySlot)
		slot, err := r.worker.slots.Await(ctx, lane)
		restore()
		if err != nil {
			return err
		}
		if !r.addHold(lane, slot) {
			return ErrFenced
		}
	}
	defer r.dropHold(lane)
	return f(ctx)
}

// HoldLane keeps any run in the fleet from starting in this run's lane for a
// while, as when a provider answers 429 with Retry-After.
func (r *Run) HoldLane(ctx context.Context, d time.Duration) error {
	return r.worker.slots.Home(r.slot).HoldLane(ctx, r.Lane, d)
}

func (r *Run) heldLanes() []string {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	return append(slices.Collect(maps.Keys(r.holds.byLane)), r.Lane)
}

func (r *Run) reuseHold(name string) bool {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	h := r.holds.byLane[name]
	if h != nil {
		h.users++
	}
	return h != nil
}

func (r *Run) addHold(name string, lane *slots.Lane) bool {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	if r.holds.closed {
		r.worker.slots.Return(lane, 1)
		return false
	}
	if r.holds.byLane == nil {
		r.holds.byLane = map[string]*hold{}
	}
	if r.holds.byLane[name] == nil {
		r.holds.byLane[name] = &hold{lane: lane}
	}
	r.holds.byLane[name].users++
	r.holds.byLane[name].count++
	return true
}

func (r *Run) dropHold(name string) {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	if h := r.holds.byLane[name]; h != nil {
		if h.users--; h.users == 0 {
			r.worker.slots.Return(h.lane, h.count)
			delete(r.holds.byLane, name)
		}
	}
}

// closeHolds frees the slots of a handler that has been fenced off without returning.
func (r *Run) closeHolds() {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	for _, h := range r.holds.byLane {
		r.worker.slots.Return(h.lane, h.count)
	}
	r.holds.byLane, r.holds.closed = nil, true
}
