package redisq

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/locks"
	"github.com/laneq/laneq/redisq/internal/format1"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// A Queue is one process's handle on a queue in Redis. It is safe for
// concurrent use, and concurrent calls share round trips, so open only one.
type Queue struct {
	rdb        redis.UniversalClient
	config     Config
	store      *store.Store
	subscriber *transport.Subscriber
	watchers   *watchers
	replies    replies
	served     servedLanes
	ctx        context.Context // ends with ErrClosed
	cancel     context.CancelCauseFunc
}

// Server is what a Redis master says of itself.
type Server = transport.Server

// Servers describes each master behind a client. It uses INFO, so it works where CONFIG is hidden.
func Servers(ctx context.Context, rdb redis.UniversalClient) ([]Server, error) {
	return transport.Servers(ctx, rdb)
}

// Open connects to the queue in cfg's namespace, making it if it is new. It
// refuses a Redis that may evict queued work, and a queue stored with another
// shard count or a later format. One in format 1 it first migrates, unless a
// worker of that format is still running. The caller still owns rdb.
func Open(ctx context.Context, rdb redis.UniversalClient, cfg Config) (*Queue, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	if err := refuseEviction(ctx, rdb); err != nil {
		return nil, err
	}
	_, storedShards, err := store.StoredFormat(ctx, rdb, cfg.Namespace)
	if err != nil {
		return nil, err
	}
	if _, ok := rdb.(*redis.ClusterClient); ok {
		storedShards = cmp.Or(storedShards, defaultClusterShards)
	}
	cfg.Shards = cmp.Or(cfg.Shards, storedShards, 1)
	q := &Queue{rdb: rdb, config: cfg, store: store.New(rdb, cfg.storeOptions())}
	if err := format1.Migrate(ctx, rdb, q.store, cfg.Logger); err != nil {
		return nil, err
	}
	if err := q.setUp(ctx, true); err != nil {
		return nil, err
	}
	q.ctx, q.cancel = context.WithCancelCause(context.Background())
	q.subscriber = transport.NewSubscriber(q.ctx, rdb)
	q.watchers = newWatchers(q.ctx, q.store, q.subscriber)
	q.replies.queue, q.replies.fetching = q, make(chan struct{}, 2)
	q.store.Start(q.ctx)
	q.served.open(ctx, q)
	return q, nil
}

func (q *Queue) setUp(ctx context.Context, overrule bool) error {
	for _, s := range q.store.Shards {
		if err := s.SetUp(ctx, overrule); err != nil {
			return err
		}
	}
	return nil
}

// Exists returns nil if cfg's namespace has a queue, and [ErrNotFound] if [Open] would make one.
func Exists(ctx context.Context, rdb redis.UniversalClient, cfg Config) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	format, _, err := store.StoredFormat(ctx, rdb, cfg.Namespace)
	if err == nil && format == 0 {
		return fmt.Errorf("a queue in the namespace %q: %w", cfg.Namespace, ErrNotFound)
	}
	return err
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

// Close fails the calls that are waiting, and frees the queue's goroutines and
// subscription. To stop a worker gracefully, let [Queue.Work] return first.
func (q *Queue) Close() error {
	q.cancel(ErrClosed)
	q.subscriber.WaitClosed()
	return nil
}

// Config returns the queue's configuration, with defaults filled in.
func (q *Queue) Config() Config { return q.config }

// Ping returns nil if every shard answers.
func (q *Queue) Ping(ctx context.Context) error { return q.store.Ping(ctx) }

// Servers describes the Redis masters.
func (q *Queue) Servers(ctx context.Context) ([]Server, error) {
	servers, err := Servers(ctx, q.rdb)
	return servers, store.Unavailable(ctx, err)
}

// TakeTurn reports whether this process is the first in the fleet to ask for a job's turn in the current period.
func (q *Queue) TakeTurn(ctx context.Context, job string, period time.Duration) (bool, error) {
	won, err := locks.TakeTurn(ctx, q.rdb, q.store.JobKey(job), period)
	return won, store.Unavailable(ctx, err)
}

// change applies an input to a session, and sees through whatever was too large for its commit.
func (q *Queue) change[T any](ctx context.Context, key string, change *store.Change, input func(*session.Session) T) (T, error) {
	var unsettled atomic.Bool
	result, err := q.store.ShardOf(key).Controls.Step(ctx, key, change, func(s *session.Session) T {
		defer func() { unsettled.Store(s.Changed() && s.Unsettled()) }()
		return input(s)
	})
	if err == nil && unsettled.Load() {
		_ = q.settle(ctx, key) // the change stands, and a worker's timer does the rest
	}
	return result, err
}

// settle commits, page by page, what a session has left to write down or erase.
func (q *Queue) settle(ctx context.Context, key string) (err error) {
	for more := true; more; {
		more, err = q.store.ShardOf(key).Controls.Step(ctx, key, nil, func(s *session.Session) bool {
			s.Resume()
			return s.Unsettled()
		})
	}
	return err
}
