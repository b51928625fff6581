package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

const (
	// maxMerged bounds the changes of one commit, and so the messages that it adds.
	maxMerged = 64
	// reserveAfter is how many conflicts a handle takes before it holds others off.
	reserveAfter = 2
)

// A handle is a caller's work on one session: load, step, commit, and again after a conflict.
// It is the op of each of those calls.
type handle struct {
	caller *Caller
	token  string

	// Guarded by the caller's lock.
	queued    []*Change
	scheduled bool
	// pins counts the claims that keep the state from one change to the next.
	pins int

	// The rest belongs to the caller's goroutine.
	active    []*Change
	conflicts int
	// wanted is all that the active changes have needed, so that one read can fetch it together.
	wanted session.Needs

	// known says that head is what Redis last had. It is the only truth: state can be rebuilt from it and loaded.
	known  bool
	head   head
	born   int64
	loaded session.Loaded
	state  *session.Session
	place  place
	// stepped says that state has the active changes, and lacking that they needed more than is loaded.
	stepped, lacking bool

	// What the op in flight is.
	reads   []reader
	pending *commit
}

func (c *Caller) handle(token string) *handle {
	h := c.handles[token]
	if h == nil {
		h = &handle{caller: c, token: token}
		c.handles[token] = h
	}
	return h
}

func (h *handle) dropIfUnused() {
	if h.pins <= 0 && !h.scheduled {
		delete(h.caller.handles, h.token)
	}
}

// Encode implements [transport.Op].
func (h *handle) Encode(call *transport.Call) bool {
	for len(h.active) > 0 || h.promote() {
		if h.known && !h.stepped {
			h.step()
		}
		if len(h.active) == 0 {
			continue
		}
		call.Sessions = append(call.Sessions, h.token)
		if h.known && !h.lacking && h.state.Changed() {
			h.encodeCommit(call)
		} else {
			h.encodeRead(call)
		}
		return true
	}
	return false
}

// promote makes the next queued changes active, or else ends the handle's turn.
func (h *handle) promote() bool {
	h.caller.mu.Lock()
	defer h.caller.mu.Unlock()
	h.queued = slices.DeleteFunc(h.queued, func(c *Change) bool { return c.waiter.Gone() })
	if len(h.queued) == 0 {
		h.scheduled = false
		h.dropIfUnused()
		return false
	}
	count := 1
	for count < min(len(h.queued), maxMerged) && !h.queued[0].Erases && !h.queued[count].Erases {
		count++
	}
	h.active, h.queued = h.queued[:count:count], h.queued[count:]
	h.conflicts, h.wanted, h.stepped = 0, session.Needs{}, false
	for _, c := range h.active {
		h.want(c.Needs)
	}
	return true
}

// step applies the active changes. It ends them if the session cannot be read.
func (h *handle) step() {
	defer func() {
		// A snapshot can be well formed and still make no sense. That is its session's trouble alone.
		if p := recover(); p != nil {
			h.state = nil
			h.salvage(fmt.Errorf("%w: %v", ErrDamaged, p))
		}
	}()
	if h.state == nil {
		if err := h.open(); err != nil {
			h.salvage(err)
			return
		}
	}
	h.apply()
}

func (h *handle) open() error {
	stored, err := h.head.decode()
	if err != nil {
		return err
	}
	first := stored.Snapshot.First
	h.state = session.Open(stored, &h.loaded, h.caller.Shard.retention())
	h.place, h.born = placeOf(h.head, h.state, first), h.state.Born
	return nil
}

func (h *handle) salvage(err error) {
	if !h.active[0].Erases || !errors.Is(err, ErrDamaged) {
		h.known = false
		h.finish(err, false)
		return
	}
	h.state, h.place = session.Salvage(&h.loaded, h.caller.Shard.retention()), place{}
	h.apply()
	if h.lacking {
		h.state = nil
	}
}

func (h *handle) apply() {
	s := h.state
	isWhole := s.Needs().None()
	s.Retention = h.caller.Shard.retention()
	s.Advance(h.caller.Shard.Now())
	for _, c := range h.active {
		if isWhole {
			c.Step(s)
			c.err = s.Fault()
		}
	}
	if h.isReserving() && h.head.field(atAccess) == accessReserved {
		s.Touch() // only a commit ends a reservation early
	}
	h.stepped, h.lacking = true, !s.Needs().None()
	if h.lacking {
		h.want(s.Needs())
		if *s.Needs() = (session.Needs{}); s.Changed() || !isWhole {
			h.state = nil
		}
	}
}

func (h *handle) isReserving() bool { return h.conflicts >= reserveAfter && h.caller.kind != kindRead }

// Done implements [transport.Op].
func (h *handle) Done(a transport.Answer) {
	commit := h.pending
	h.pending = nil
	switch {
	case a.Err != nil:
		h.forget()
		h.finish(a.Err, false)
	case commit != nil && a.Line != "moved":
		if failure, damaged := strings.CutPrefix(a.Line, "damaged "); damaged {
			h.caller.Shard.store.options.Logger.Error("a key of a session is damaged", "session", unescape(h.token), "error", failure)
		}
		h.committed(commit)
		h.finish(nil, true)
	case commit != nil:
		h.conflicts++
		h.replaceHead(a.Results)
	case h.ingest(a):
		// The read left after the changes came, so one that changes nothing has seen the present.
		if !h.stepped {
			h.step()
		}
		if len(h.active) > 0 && !h.lacking && !h.state.Changed() {
			h.finish(nil, false)
		}
	}
	h.caller.mu.Lock()
	h.scheduled = len(h.active)+len(h.queued) > 0
	again := h.scheduled
	h.dropIfUnused()
	h.caller.mu.Unlock()
	if again {
		h.caller.Submit(h)
	}
}

func (h *handle) finish(err error, committed bool) {
	changes := h.active
	h.active, h.stepped, h.lacking = nil, false, false
	h.loaded = session.Loaded{Entries: h.loaded.Entries}
	for _, c := range changes {
		if c.Refilled = c.Refilled && committed; err != nil {
			c.err = err
		}
		if c.Done != nil {
			c.Done(c.err)
		}
	}
}

// forget drops all but the entries, which no commit changes.
func (h *handle) forget() {
	h.known, h.state, h.stepped, h.lacking = false, nil, false, false
	h.loaded = session.Loaded{Entries: h.loaded.Entries}
}

// replaceHead takes in a head and its entries. If they are missing, as after a lost reply, it must be read again.
func (h *handle) replaceHead(results []transport.Result) {
	h.forget()
	if len(results) == 0 {
		return
	}
	h.known, h.head = true, head(results[0].Items[0])
	entries := results[0].Items[1:]
	if len(h.loaded.Entries) > 0 && !h.isSameSession(entries) {
		h.loaded.Entries = nil
	}
	h.addEntries(entries, 2)
}

// isSameSession tells whether the loaded entries are of this head's session, or of an earlier one that has expired since.
func (h *handle) isSameSession(unseen []string) bool {
	stored, err := h.head.decode()
	born := stored.Snapshot.Born
	if born == 0 && len(unseen) > 0 {
		born, _, _ = parseStamp(unseen[0])
	}
	return err != nil || born == h.born
}
