// Package redisqtest gives tests a real queue on an in-memory Redis.
package redisqtest

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/embedded"
	"github.com/laneq/laneq/redisq"
)

// NewClient returns a client of a fresh, empty server. Both are closed when the test ends.
func NewClient(t testing.TB) *redis.Client {
	t.Helper()
	server, err := embedded.Start()
	if err != nil {
		t.Fatalf("start the embedded Redis: %v", err)
	}
	t.Cleanup(server.Close)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

// Open returns a queue on a server of its own.
func Open(t testing.TB, cfg redisq.Config) *redisq.Queue {
	t.Helper()
	return OpenOn(t, NewClient(t), cfg)
}

// OpenOn returns a queue on the given client, which stands in for one process
// of a fleet. It is closed when the test ends.
func OpenOn(t testing.TB, rdb redis.UniversalClient, cfg redisq.Config) *redisq.Queue {
	t.Helper()
	q, err := redisq.Open(t.Context(), rdb, cfg)
	if err != nil {
		t.Fatalf("open the queue: %v", err)
	}
	t.Cleanup(func() { q.Close() })
	return q
}

// Work runs a worker until stop is called or the test ends. Unless cfg has a
// ShutdownGrace, stopping cancels its handlers at once.
func Work(t testing.TB, q *redisq.Queue, cfg redisq.WorkerConfig, handler redisq.Handler) (stop func()) {
	t.Helper()
	cfg.ShutdownGrace = cmp.Or(cfg.ShutdownGrace, time.Nanosecond)
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() {
		if err := q.Work(ctx, cfg, handler); err != nil {
			t.Errorf("worker: %v", err)
		}
	})
	stop = func() {
		cancel()
		working.Wait()
	}
	t.Cleanup(stop)
	return stop
}
