package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// A Trade returns slots to a lane's semaphore and asks for more.
type Trade struct {
	Lane   string
	Wanted int
	// Freed counts the slots to return, and Unused those of them that started nothing.
	Freed, Unused int
}

// A Grant answers a trade or a claim.
type Grant struct {
	// Taken counts the slots that the worker now has, and Sessions are those that it has locked with them.
	Taken    int
	Sessions []string
	// Refilled counts the slots that commits of the same call have returned.
	Refilled int
	// Ready counts the sessions that are left on the shard.
	Ready int
	// Wait is zero if the lane has room, the time until it may have, or negative until a notice says so.
	Wait time.Duration
}

// TradeOp trades slots on a lane's home shard.
func (c *Caller) TradeOp(t Trade, then func(Grant)) transport.Op {
	op := transport.Command("semaphore.trade", escape(t.Lane), itoa(t.Wanted), itoa(t.Freed), itoa(t.Unused))
	op.Then = func(a transport.Answer) {
		if taken, wait, ok := strings.Cut(a.Line, " "); ok {
			then(Grant{Taken: int(atoi(taken)), Wait: milliseconds(wait)})
		}
	}
	return op
}

// TurnsOp trades slots and claims sessions for them, where there is one shard. With refill, it also uses the slots that its call's commits free.
func (c *Caller) TurnsOp(t Trade, refill bool, then func(Grant)) transport.Op {
	return c.claimOp(then, "claims.turns", t.Lane, itoa(t.Wanted), itoa(t.Freed), itoa(t.Unused), flag(refill))
}

// PrepaidOp claims sessions for slots that the worker has from the lane's home.
func (c *Caller) PrepaidOp(lane string, slots int, then func(Grant)) transport.Op {
	return c.claimOp(then, "claims.prepaid", lane, itoa(slots))
}

// claimOp pins each session that it gets, so that the run's changes need no load. [Caller.Unpin] must follow.
func (c *Caller) claimOp(then func(Grant), verb, lane string, arguments ...string) transport.Op {
	op := transport.Command(append([]string{verb, escape(lane), itoa(session.Rules), flag(c.Shard.IsFull())}, arguments...)...)
	op.Then = func(a transport.Answer) {
		fields := strings.Fields(a.Line)
		if len(fields) < 3 {
			return // the worker has been fenced
		}
		g := Grant{Ready: int(atoi(fields[0])), Wait: milliseconds(fields[1]), Refilled: int(atoi(fields[2])), Sessions: fields[3:]}
		g.Taken = len(g.Sessions)
		handles := make([]*handle, g.Taken)
		c.mu.Lock()
		for i, token := range g.Sessions {
			token = strings.Clone(token) // it may outlast the answer
			handles[i], g.Sessions[i] = c.handle(token), unescape(token)
			handles[i].pins++
		}
		c.mu.Unlock()
		for i, h := range handles {
			h.replaceHead(a.Results[min(i, len(a.Results)):])
		}
		c.prefetch(handles)
		then(g)
	}
	return op
}

// Peek applies a change to a session that has just been claimed, at once if the claim brought all that it needs.
// It must be called from that claim's answer.
func (c *Caller) Peek(name string, change *Change) {
	c.mu.Lock()
	h := c.handle(escape(name))
	isFree := !h.scheduled
	c.mu.Unlock()
	if isFree && h.known {
		h.active, h.conflicts, h.wanted = []*Change{change}, 0, session.Needs{}
		if h.step(); len(h.active) == 0 {
			return
		}
		if !h.lacking && !h.state.Changed() {
			h.finish(nil, false)
			return
		}
		h.active = nil
		h.state, h.stepped, h.lacking = nil, false, false
	}
	c.Apply(name, change)
}

// AskForSlot queues for one slot, ahead of new turns. The wait is zero once the slot is the caller's.
func (c *Caller) AskForSlot(ctx context.Context, lane, ticket string) (wait time.Duration, err error) {
	a := c.Do(ctx, transport.Command("semaphore.ask", escape(lane), ticket))
	return milliseconds(a.Line), a.Err
}

// StopAsking leaves the queue for a slot.
func (c *Caller) StopAsking(lane, ticket string) {
	c.Submit(transport.Command("semaphore.withdraw", escape(lane), ticket))
}

// HoldLane keeps any run from starting in a lane for a while.
func (c *Caller) HoldLane(ctx context.Context, lane string, d time.Duration) error {
	return c.Do(ctx, transport.Command("semaphore.hold", escape(lane), itoa(session.Millis(d)))).Err
}

// isAdHoc reports whether a lane is neither built in nor configured. Only so many of those may be in use.
func (s *Shard) isAdHoc(lane string) bool {
	return !slices.Contains(builtInLanes, lane) && !slices.Contains(s.Settings().Lanes, lane)
}

// UpdateLane makes an operator's change, in which nil changes nothing. It reports false if too many lanes have been changed.
func (st *Store) UpdateLane(ctx context.Context, lane string, reset bool, limit *int, paused *bool) (bool, error) {
	words := []string{"semaphore.update", escape(lane), flag(reset), "", "", flag(st.ShardOf(lane).isAdHoc(lane))}
	if limit != nil {
		words[3] = itoa(*limit)
	}
	if paused != nil {
		words[4] = flag(*paused)
	}
	a := st.ShardOf(lane).Controls.Do(ctx, transport.Command(words...))
	return a.Line != "crowded", a.Err
}

// LaneNames lists the built-in lanes, then those that are configured, changed or in use.
func (st *Store) LaneNames(ctx context.Context) ([]string, error) {
	shards, err := st.readEveryShard(ctx, func(s *Shard) [][]string {
		return [][]string{{"HKEYS", s.Prefix + "semaphores"}, {"HKEYS", s.Prefix + "depths"}}
	})
	var others []string
	for _, results := range shards {
		for _, token := range slices.Concat(results[0].Items, results[1].Items) {
			if name := unescape(token); !slices.Contains(builtInLanes, name) {
				others = append(others, name)
			}
		}
	}
	return slices.Concat(builtInLanes, merged(nil, others)), err
}

// A Lane is a lane's semaphore, and its ready queues on all shards.
type Lane struct {
	Configured          LaneLimits
	Limit, Active       int
	Paused              bool
	Ready, Depth        int
	HeldFor, OldestWait time.Duration
}

// Lane describes a lane.
func (st *Store) Lane(ctx context.Context, name string) (lane Lane, err error) {
	token, home := escape(name), st.ShardOf(name)
	shards, err := st.readEveryShard(ctx, func(s *Shard) [][]string {
		reads := [][]string{{"HGET", s.Prefix + "ready", token}, {"HGET", s.Prefix + "depths", token}, {"+queues.peek", token}}
		if s == home {
			reads = append(reads, []string{"+semaphore.describe", token})
		}
		return reads
	})
	for i, results := range shards {
		ready := int(atoi(results[0].First()))
		lane.Ready, lane.Depth = lane.Ready+ready, lane.Depth+int(atoi(results[1].First()))
		if since := ticketTime(results[2].First()); since != 0 && ready > 0 {
			lane.OldestWait = max(lane.OldestWait, time.Duration(st.Shards[i].Now()-since)*time.Millisecond)
		}
		if i == home.Index {
			f := results[3].Items
			lane.Limit, lane.Active, lane.Paused, lane.HeldFor = int(atoi(f[0])), int(atoi(f[2])), f[3] != "", milliseconds(f[6])
			lane.Configured = LaneLimits{Limit: int(atoi(f[1])), Starts: int(atoi(f[4])), Per: atoi(f[5])}
		}
	}
	return lane, err
}
