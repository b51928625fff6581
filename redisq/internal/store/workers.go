package store

import (
	"context"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// LeaseKeys names the locks of a worker's lease.
func (st *Store) LeaseKeys(token string) (keys []string) {
	for _, s := range st.Shards {
		keys = append(keys, s.Prefix+"lease:"+token)
	}
	return keys
}

// JobKey names the lock of a fleet-wide job.
func (st *Store) JobKey(job string) string { return st.Shards[0].Prefix + "job:" + escape(job) }

// A Heartbeat is what a worker learns as it renews its lease: all that it may have missed.
type Heartbeat struct {
	// These are the times until a worker's lease may run out, a timer is due, and something expires. Zero is never.
	NextDeadline, NextTimer, NextExpiry time.Duration
	// Overdue are the workers whose leases may have run out.
	Overdue []string
	// Ready counts each lane's ready sessions.
	Ready map[string]int
	// Signals are sessions of the caller's that someone else has changed. There may be more if the page is full.
	Signals     []string
	MoreSignals bool
}

// page is how many sessions lua/workers.lua gives at a time.
const page = 128

func unescapeFields(line string) []string {
	names := strings.Fields(line)
	for i, token := range names {
		names[i] = unescape(token)
	}
	return names
}

// HeartbeatOp extends the caller's lease on its shard.
func (c *Caller) HeartbeatOp(lease time.Duration, profile *schema.Profile, then func(Heartbeat)) transport.Op {
	op := transport.Command("workers.heartbeat", itoa(session.Millis(lease)), encode(profile))
	op.Then = func(a transport.Answer) {
		if a.Err != nil {
			return
		}
		sections := strings.Split(a.Line, "\t")
		times := strings.Fields(sections[0])
		h := Heartbeat{
			NextDeadline: milliseconds(times[0]), NextTimer: milliseconds(times[1]), NextExpiry: milliseconds(times[2]),
			Overdue: strings.Fields(sections[1]), Ready: map[string]int{}, Signals: unescapeFields(sections[3]),
		}
		for pairs := unescapeFields(sections[2]); len(pairs) > 0; pairs = pairs[2:] {
			h.Ready[pairs[0]] = int(atoi(pairs[1]))
		}
		h.MoreSignals = len(h.Signals) == page
		then(h)
	}
	return op
}

// The indexes of times at which a session needs a worker.
const (
	Timers = "timers"
	Expiry = "expiry"
)

// duePutOff is how long a due session is left to the worker that took it.
const duePutOff = "2000"

// Due takes a page of the sessions that are due in an index, and returns the time until the next. Zero is never.
func (s *Shard) Due(ctx context.Context, index string) (names []string, next time.Duration, err error) {
	a := s.Controls.Do(ctx, transport.Command("workers.due", index, duePutOff))
	wait, tokens, _ := strings.Cut(a.Line, " ")
	return unescapeFields(tokens), milliseconds(wait), a.Err
}

// Rescan makes a page of sessions due to expire, if a retention has been shortened. It reports whether there are more.
func (s *Shard) Rescan(ctx context.Context) (more bool, err error) {
	cursor, err := s.readOne(ctx, "HGET", s.Ledger, "rescan")
	if err != nil || cursor[0] == "" {
		return false, err
	}
	items, err := s.readOne(ctx, "HSCAN", s.Prefix+"heads", cursor[0], "COUNT", itoa(page))
	if err != nil {
		return false, err
	}
	op := transport.Command("setup.guard", "rescan", cursor[0]).And("HSET", s.Ledger, "rescan", items[0])
	if items[0] == "0" {
		op.And("HDEL", s.Ledger, "rescan")
	}
	for i := 1; i < len(items); i += 2 {
		op.And("ZADD", s.Prefix+"expiry", "0", items[i])
	}
	return items[0] != "0", s.Controls.Do(ctx, op).Err
}

// HasRunOut reports whether an overdue worker's lease has really run out, and if so revokes it on this shard.
func (s *Shard) HasRunOut(ctx context.Context, token string) (bool, error) {
	a := s.Controls.Do(ctx, transport.Command("lease.check", token))
	return a.Line == "expired", a.Err
}

// Revoke fences a worker off the shard.
func (s *Shard) Revoke(ctx context.Context, token string) error {
	return s.Controls.Do(ctx, transport.Command("lease.revoke", token)).Err
}

// Retire forgets a revoked worker whose sessions have been recovered, and frees its slots.
func (s *Shard) Retire(ctx context.Context, token string) error {
	return s.Controls.Do(ctx, transport.Command("workers.retire", token)).Err
}

// LockedBy returns a page of the sessions that a worker has locked. The cursor starts and ends at zero.
func (s *Shard) LockedBy(ctx context.Context, token string, cursor uint64) (names []string, next uint64, err error) {
	items, err := s.readOne(ctx, "HSCAN", s.Prefix+"locks", formatCursor(cursor), "COUNT", "256")
	if err != nil {
		return nil, 0, err
	}
	for i := 1; i < len(items); i += 2 {
		if items[i+1] == token {
			names = append(names, unescape(items[i]))
		}
	}
	return names, parseCursor(items[0]), nil
}

// A Worker is one whose lease has not run out.
type Worker struct {
	*schema.Profile
	Token    string
	Deadline int64
}

// Workers lists the workers.
func (st *Store) Workers(ctx context.Context) (workers []Worker, err error) {
	s := st.Shards[0]
	results, err := s.read(ctx, []string{"HGETALL", s.Prefix + "profiles"}, []string{"ZRANGE", s.Prefix + "workers", "0", "-1", "WITHSCORES"})
	if err != nil {
		return nil, err
	}
	profiles := map[string]string{}
	for pairs := results[0].Items; len(pairs) > 0; pairs = pairs[2:] {
		profiles[pairs[0]] = pairs[1]
	}
	for pairs := results[1].Items; len(pairs) > 0; pairs = pairs[2:] {
		w := Worker{Profile: &schema.Profile{}, Token: pairs[0], Deadline: atoi(pairs[1])}
		if w.Deadline > s.Now() && decode(profiles[w.Token], w.Profile) == nil {
			workers = append(workers, w)
		}
	}
	return workers, nil
}
