// Package store keeps sessions, ready queues, slots, timers and the outbox in Redis.
//
// It has no rule of the queue. A [Caller] appends to a session, or loads it, lets
// a function apply an input of package session, and commits the effects. The Lua
// in the directory lua makes each of those steps atomic.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// Format numbers the layout of what is stored in Redis.
const Format = 2

// Options configure a [Store].
type Options struct {
	Namespace string
	Shards    int
	// CallTimeout is how long a call waits for Redis.
	CallTimeout time.Duration
	Logger      *slog.Logger
	// Retention and Lanes, unless nil, are this process's settings for the whole fleet.
	Retention *schema.Retention
	Lanes     map[string]LaneLimits
	// DefaultRetention holds until a process configures one.
	DefaultRetention *schema.Retention
	// Elapsed, if set, replaces the process's monotonic clock.
	Elapsed func() time.Duration
}

// A Store is one process's access to a queue in Redis.
type Store struct {
	Shards []*Shard

	rdb     redis.UniversalClient
	options Options
	// format is "VERSION SHARDS", which every call checks against the stored one.
	format                     string
	workChannel, eventsChannel string
}

// New returns a store that has not talked to Redis yet.
func New(rdb redis.UniversalClient, options Options) *Store {
	if options.Elapsed == nil {
		options.Elapsed = uptime
	}
	st := &Store{
		rdb: rdb, options: options, format: fmt.Sprintf("%d %d", Format, options.Shards),
		workChannel: options.Namespace + ":work", eventsChannel: options.Namespace + ":events",
	}
	for i := range options.Shards {
		s := &Shard{Index: i, Keys: NewKeys(options.Namespace, i, options.Shards), store: st}
		s.conn = transport.NewConn(rdb, s.Ledger)
		s.settings.Store(&settings{Settings: &schema.Settings{}})
		caller := func(kind string) *Caller { return s.newCaller(kind, rand.Text(), options.CallTimeout) }
		s.Sends, s.Controls, s.Reads = caller(kindSend), caller(kindControl), caller(kindRead)
		st.Shards = append(st.Shards, s)
	}
	return st
}

// Start serves the shards' callers until ctx ends.
func (st *Store) Start(ctx context.Context) {
	for _, s := range st.Shards {
		for _, c := range []*Caller{s.Sends, s.Controls, s.Reads} {
			go c.Run(ctx) //nolint:errcheck // only a worker's caller can be fenced
		}
	}
}

// ShardOf returns the shard of a session, or the home shard of a lane.
func (st *Store) ShardOf(name string) *Shard {
	if len(st.Shards) == 1 {
		return st.Shards[0]
	}
	return st.Shards[shardOf(escape(name), len(st.Shards))]
}

// StoredFormat returns the format and the count of shards of the queue in a namespace, or zeros if there is none.
func StoredFormat(ctx context.Context, rdb redis.UniversalClient, namespace string) (format, shards int, err error) {
	stored, err := rdb.HGet(ctx, NewKeys(namespace, 0, 1).Ledger, "format").Result()
	if errors.Is(err, redis.Nil) {
		return 0, 0, nil
	}
	format, shards = parseFormat(stored)
	return format, shards, Unavailable(ctx, err)
}

func parseFormat(stored string) (format, shards int) {
	version, count, _ := strings.Cut(stored, " ")
	return int(atoi(version)), int(atoi(count))
}

func (st *Store) wrongFormat(stored string) error {
	format, shards := parseFormat(stored)
	return fmt.Errorf("%w: namespace %q has format version %d with %d shards, and this process has version %d with %d",
		transport.ErrFormat, st.options.Namespace, format, shards, Format, len(st.Shards))
}

// Unavailable describes the failure of a plain Redis command.
func Unavailable(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("%w: %s", transport.ErrUnavailable, err.Error()))
}

// readEveryShard runs the same reads on all shards at once.
func (st *Store) readEveryShard(ctx context.Context, reads func(*Shard) [][]string) ([][]transport.Result, error) {
	waits := make([]func() ([]transport.Result, error), len(st.Shards))
	for i, s := range st.Shards {
		waits[i] = s.startRead(ctx, reads(s))
	}
	results := make([][]transport.Result, len(waits))
	for i, wait := range waits {
		var err error
		if results[i], err = wait(); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Totals sums the shards' counters.
func (st *Store) Totals(ctx context.Context) (map[string]int64, error) {
	shards, err := st.readEveryShard(ctx, func(s *Shard) [][]string { return [][]string{{"HGETALL", s.Prefix + "totals"}} })
	totals := map[string]int64{}
	for _, results := range shards {
		for pairs := results[0].Items; len(pairs) > 0; pairs = pairs[2:] {
			totals[unescape(pairs[0])] += atoi(pairs[1])
		}
	}
	return totals, err
}
