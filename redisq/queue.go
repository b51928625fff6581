package redisq

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"
)

// A Queue is one process's handle on a queue in Redis. It is safe for
// concurrent use, and concurrent calls share round trips, so open only one.
type Queue struct {
	rdb           redis.UniversalClient
	config        Config
	sessionLimits string
	shards        []*shard
	bells         *bells
	watchers      *watchers
	ctx           context.Context // ends with ErrClosed
	cancel        context.CancelCauseFunc
}

// Open connects to the queue in cfg's namespace, making it if it is new. It
// refuses a Redis that may evict queued work, and a queue stored with another
// format version or shard count. The caller still owns rdb.
func Open(ctx context.Context, rdb redis.UniversalClient, cfg Config) (*Queue, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := refuseEviction(ctx, rdb); err != nil {
		return nil, err
	}
	q := &Queue{rdb: rdb, config: cfg, sessionLimits: fmt.Sprintf("%d %d", cfg.Limits.SessionMessages, cfg.Limits.SessionBytes)}
	if q.config.Shards, err = q.shardCount(ctx); err != nil {
		return nil, err
	}
	for i := range q.config.Shards {
		q.shards = append(q.shards, newShard(q, i, q.config.Shards))
	}
	for _, s := range q.shards {
		if err := s.setUp(ctx, true); err != nil {
			return nil, err
		}
	}

	q.ctx, q.cancel = context.WithCancelCause(context.Background())
	q.bells = newBells(q.ctx, rdb)
	q.watchers = newWatchers(q.ctx, q.bells, eventsChannel(cfg.Namespace))
	for _, s := range q.shards {
		for _, p := range []*pipe{s.sends, s.controls, s.reads} {
			go p.run(q.ctx) //nolint:errcheck // only a worker's pipe can be fenced
		}
	}
	return q, nil
}

// Exists returns nil if cfg's namespace has a queue, and [ErrNotFound] if [Open] would make one.
func Exists(ctx context.Context, rdb redis.UniversalClient, cfg Config) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	found, err := rdb.Exists(ctx, newKeys(cfg.Namespace, 0, 1).shared("ledger")).Result()
	if err == nil && found == 0 {
		return fmt.Errorf("a queue in the namespace %q: %w", cfg.Namespace, ErrNotFound)
	}
	return unavailable(ctx, err)
}

func refuseEviction(ctx context.Context, rdb redis.UniversalClient) error {
	servers, err := Servers(ctx, rdb)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for _, server := range servers {
		if server.CanEvict() {
			return fmt.Errorf("redis at %s has maxmemory-policy %s, which can discard queued work: "+
				"set maxmemory-policy to noeviction", server.Addr, server.EvictionPolicy)
		}
	}
	return nil
}

func (q *Queue) shardCount(ctx context.Context) (int, error) {
	stored, err := newShard(q, 0, 1).setupCall(ctx, shardOp("setup.format"))
	if err != nil {
		return 0, err
	}
	format, fallback := tokens(stored), 1
	if _, ok := q.rdb.(*redis.ClusterClient); ok {
		fallback = defaultClusterShards
	}
	format.next()
	return cmp.Or(q.config.Shards, format.int(), fallback), nil
}

// Close fails the calls that are waiting, and frees the queue's goroutines and
// subscription. To stop a worker gracefully, let [Queue.Work] return first.
func (q *Queue) Close() error {
	q.cancel(ErrClosed)
	q.bells.waitClosed()
	return nil
}

// Config returns the queue's configuration, with defaults filled in.
func (q *Queue) Config() Config { return q.config }

// Ping returns nil if every shard answers.
func (q *Queue) Ping(ctx context.Context) error {
	_, err := q.readEveryShard(ctx, "setup.format")
	return err
}

// Servers describes the Redis masters.
func (q *Queue) Servers(ctx context.Context) ([]Server, error) {
	servers, err := Servers(ctx, q.rdb)
	return servers, unavailable(ctx, err)
}

// TakeTurn reports whether this process is the first in the fleet to ask for a job's turn in the current period.
func (q *Queue) TakeTurn(ctx context.Context, job string, period time.Duration) (bool, error) {
	won, err := q.rdb.SetNX(ctx, q.shards[0].keys.job(escape(job)), "", max(period, time.Millisecond)).Result()
	return won, unavailable(ctx, err)
}

// shardOf returns the shard of a session, or the home shard of a lane.
func (q *Queue) shardOf(token string) *shard {
	return q.shards[xxhash.Sum64String(token)%uint64(len(q.shards))]
}

// readEveryShard runs the same read on all shards at once.
func (q *Queue) readEveryShard(ctx context.Context, name string, args ...string) ([]answer, error) {
	answered := make(chan answer, len(q.shards))
	for _, s := range q.shards {
		s.reads.submit(shardOp(name, args...).then(func(a answer) { answered <- a }))
	}
	var answers []answer
	for range q.shards {
		select {
		case a := <-answered:
			if a.err != nil {
				return nil, a.err
			}
			answers = append(answers, a)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return answers, nil
}

// unavailable describes the failure of a plain Redis command.
func unavailable(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("%w: %s", ErrUnavailable, err.Error()))
}
