package store

import (
	"context"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// A Change applies inputs to a session, and commits whatever they change. One that changes nothing is a read.
type Change struct {
	// Step is called on the caller's goroutine, again after each conflict or lack of data. Only its last call counts.
	Step func(*session.Session)
	// Done, if set, follows once Redis has confirmed the state that Step saw and stored what it changed. It must not block.
	Done func(error)
	// Needs is what Step is known to need, which saves a call.
	Needs *session.Needs
	// Erases says that Step erases the session, which it may do even to a damaged one.
	Erases bool
	// Refill, if set, is called when a commit leaves, and returns a lane whose slot that commit frees for the same call's claim.
	Refill func() (lane string)
	// Refilled says, in Done, that a commit did so.
	Refilled bool

	waiter transport.Waiter
	err    error
}

// ForRecord returns a change that is known to need an id's record.
func ForRecord(id string) *Change { return &Change{Needs: &session.Needs{Records: []string{id}}} }

// Apply queues a change without waiting. A caller's changes to one session keep their order, and share commits.
func (c *Caller) Apply(name string, change *Change) {
	c.mu.Lock()
	h := c.handle(escape(name))
	h.queued = append(h.queued, change)
	idle := !h.scheduled
	h.scheduled = true
	c.mu.Unlock()
	if idle {
		c.Submit(h)
	}
}

// Begin queues a change, which may be nil, and returns a function that waits for its step's result.
func (c *Caller) Begin[T any](ctx context.Context, name string, change *Change, step func(*session.Session) T) func() (T, error) {
	if change == nil {
		change = &Change{}
	}
	var result T
	done := make(chan error, 1)
	change.waiter, change.Done = c.Waiter(ctx), func(err error) { done <- err }
	change.Step = func(s *session.Session) { result = step(s) }
	c.Apply(name, change)
	return func() (none T, err error) {
		if err := change.waiter.Wait(done); err != nil {
			return none, err
		}
		return result, nil
	}
}

// Step is [Caller.Begin], and waits.
func (c *Caller) Step[T any](ctx context.Context, name string, change *Change, step func(*session.Session) T) (T, error) {
	return c.Begin(ctx, name, change, step)()
}

// Unpin lets the caller forget a session that it has claimed.
func (c *Caller) Unpin(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.handle(escape(name))
	h.pins--
	h.dropIfUnused()
}
