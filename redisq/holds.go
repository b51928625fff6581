package redisq

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"
)

// holds are the slots that a run has in lanes other than its own.
type holds struct {
	mu     sync.Mutex
	byLane map[string]*hold
	closed bool
}

type hold struct {
	lane         *laneClaims
	users, slots int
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
		slot, err := r.worker.claims.awaitSlot(ctx, escape(lane))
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
	return r.worker.links[r.lane.home].pipe.do(ctx, shardOp("slots.hold", r.lane.token, millis(d))).err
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

func (r *Run) addHold(name string, lane *laneClaims) bool {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	if r.holds.closed {
		r.worker.claims.returnSlots(lane, 1)
		return false
	}
	if r.holds.byLane == nil {
		r.holds.byLane = map[string]*hold{}
	}
	if r.holds.byLane[name] == nil {
		r.holds.byLane[name] = &hold{lane: lane}
	}
	r.holds.byLane[name].users++
	r.holds.byLane[name].slots++
	return true
}

func (r *Run) dropHold(name string) {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	if h := r.holds.byLane[name]; h != nil {
		if h.users--; h.users == 0 {
			r.worker.claims.returnSlots(h.lane, h.slots)
			delete(r.holds.byLane, name)
		}
	}
}

// closeHolds frees the slots of a handler that has been fenced off without returning.
func (r *Run) closeHolds() {
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	for _, h := range r.holds.byLane {
		r.worker.claims.returnSlots(h.lane, h.slots)
	}
	r.holds.byLane, r.holds.closed = nil, true
}

// awaitSlot queues for one slot of a lane.
func (c *claims) awaitSlot(ctx context.Context, token string) (*laneClaims, error) {
	c.mu.Lock()
	lane := c.lane(token)
	lane.holders++
	c.mu.Unlock()

	home, ticket := c.worker.links[lane.home].pipe, rand.Text()[:8]
	for ctx.Err() == nil {
		c.mu.Lock()
		room := lane.room
		c.mu.Unlock()
		// The answer may be a slot, so it is awaited even if ctx ends.
		a := home.do(context.Background(), shardOp("slots.ask", token, ticket))
		if a.err != nil {
			return nil, a.err
		}
		if wait := a.line.duration(); wait == 0 {
			return lane, nil
		} else if wait > 0 {
			lane.retry.within(wait)
		}
		select {
		case <-room:
		case <-ctx.Done():
		case <-c.worker.ctx.Done():
		}
	}
	home.submit(shardOp("slots.withdraw", token, ticket))
	c.mu.Lock()
	defer c.mu.Unlock()
	lane.holders--
	return nil, ctx.Err()
}

func (c *claims) returnSlots(lane *laneClaims, slots int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lane.holders -= slots
	lane.freed += slots
	c.kick(lane.home)
}
