package redisq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/laneq/laneq/internal/reply"
	"github.com/laneq/laneq/locks"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

const defaultMaxFailures = 3

// A Handler runs one attempt at a turn.
//
// What it writes with [Run.Write] is the reply. If it returns a Reply with
// Text, that takes the place of the last segment. An error or a panic fails the
// run, unless the error comes from [Retry] or [Postpone]. When ctx ends it
// should return soon; [context.Cause] says why.
type Handler func(ctx context.Context, run *Run) (Reply, error)

// WorkerConfig configures [Queue.Work]. The zero value is ready to use.
type WorkerConfig struct {
	// Name is what operators see. Default: the host name and process id.
	Name string
	// Lanes are those that the worker serves. Default all.
	Lanes []string
	// Concurrency is the most runs per lane in this worker. Default 64.
	Concurrency int
	// Lease is how long a dead worker keeps its runs. Half of it is the longest
	// Redis outage that is sure to cancel none. Default 10 s.
	Lease time.Duration
	// ShutdownGrace is how long runs may go on once ctx has ended. Default 25 s.
	ShutdownGrace time.Duration
	// AbortGrace is how long a handler may ignore its context before its session and slot are freed. Default 15 s.
	AbortGrace time.Duration
	// RetryBackoff is the longest wait after a first [Retry]. It doubles with each failure. Default 1 s.
	RetryBackoff time.Duration
	// DeltaInterval is the least time between a run's writes to its event log. Default 50 ms.
	DeltaInterval time.Duration
	// MaxFailures is how many retries and lost workers fail a run. Default 3.
	MaxFailures int
	// BlockSize is the most characters, counted in UTF-16, in a block of [StreamBlock]. Set it to the smallest
	// message limit among your chat apps: a lower one cuts more code and lists in two. Default 2,000.
	BlockSize int
	// SilentWord is what an agent answers in order to say nothing. Readers never see a line that has only this word. Default "NO_REPLY".
	SilentWord string
	// NoSilentWord makes that word ordinary text.
	NoSilentWord bool
	// Gate, if set, keeps the worker from claiming turns while it is closed.
	Gate *Gate
}

func (c WorkerConfig) replyOptions() reply.Options {
	return reply.Options{BlockSize: c.BlockSize, SilentWord: c.SilentWord, NoSilentWord: c.NoSilentWord}
}

func (c WorkerConfig) withDefaults() (WorkerConfig, error) {
	host, _ := os.Hostname()
	c.Name = cmp.Or(c.Name, fmt.Sprintf("%s:%d", host, os.Getpid()))
	c.Concurrency = cmp.Or(c.Concurrency, 64)
	c.Lease = cmp.Or(c.Lease, 10*time.Second)
	c.ShutdownGrace = cmp.Or(c.ShutdownGrace, 25*time.Second)
	c.AbortGrace = cmp.Or(c.AbortGrace, 15*time.Second)
	c.RetryBackoff = cmp.Or(c.RetryBackoff, time.Second)
	c.DeltaInterval = cmp.Or(c.DeltaInterval, 50*time.Millisecond)
	c.MaxFailures = cmp.Or(c.MaxFailures, defaultMaxFailures)
	c.Gate = cmp.Or(c.Gate, new(Gate))
	if min(c.Concurrency, c.MaxFailures) < 0 || min(c.ShutdownGrace, c.AbortGrace, c.RetryBackoff, c.DeltaInterval) < 0 {
		return c, invalid("worker settings: a field is negative")
	}
	if err := c.replyOptions().Validate(); err != nil {
		return c, invalid("%w", err)
	}
	if c.Lease < 50*time.Millisecond {
		return c, invalid("lease %v: use at least 50ms", c.Lease)
	}
	for _, lane := range c.Lanes {
		if err := checkRequired("lane", lane); err != nil {
			return c, err
		}
	}
	return c, nil
}

// Work runs turns until ctx ends. It then takes nothing new, gives its runs the
// grace period, hands back the rest and returns nil, within about three seconds
// more even if Redis is gone.
//
// It rides out outages, and takes a new lease if it loses one. Every worker also
// recovers dead workers' runs and removes what has expired.
func (q *Queue) Work(ctx context.Context, cfg WorkerConfig, handler Handler) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	if handler == nil {
		return invalid("handler: it is nil")
	}
	started, hadOutage := time.Now(), false
	for failures := 0; ctx.Err() == nil; failures++ {
		lease, err := q.obtainLease(ctx, cfg.Lease)
		if err == nil {
			failures = 0
			err = newWorker(ctx, q, cfg, handler, lease, started, hadOutage).serve(ctx)
		}
		hadOutage = true
		switch {
		case q.ctx.Err() != nil:
			return ErrClosed
		case errors.Is(err, transport.ErrFormat):
			return err
		case ctx.Err() == nil:
			q.config.Logger.Warn("worker has no lease; trying for a new one", "worker", cfg.Name, "error", err)
			timing.Sleep(ctx, timing.Backoff(10*time.Millisecond, locks.RenewalInterval(cfg.Lease), failures))
		}
	}
	return nil
}

// obtainLease returns as soon as ctx ends, even if a call to Redis is blocked.
func (q *Queue) obtainLease(ctx context.Context, ttl time.Duration) (*locks.Lease, error) {
	type result struct {
		lease *locks.Lease
		err   error
	}
	obtained := make(chan result)
	go func() {
		r := result{err: q.setUp(ctx, false)}
		if r.err == nil {
			r.lease, r.err = locks.Obtain(ctx, q.rdb, ttl, q.store.LeaseKeys)
		}
		select {
		case obtained <- r:
		case <-ctx.Done():
			if r.err == nil {
				r.lease.Abandon()
			}
		}
	}()
	select {
	case r := <-obtained:
		return r.lease, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
