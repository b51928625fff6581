package redisq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/locks"
)

const (
	defaultMaxFailures = 3
	// After the grace period, handlers get windDown to return, and Redis gets lastCalls for each closing step.
	windDown  = time.Second
	lastCalls = time.Second
)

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
	if min(c.Concurrency, c.MaxFailures) < 0 || min(c.ShutdownGrace, c.AbortGrace, c.RetryBackoff, c.DeltaInterval) < 0 {
		return c, invalid("worker settings: a field is negative")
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
	started := time.Now()
	for failures := 0; ctx.Err() == nil; failures++ {
		lease, err := q.obtainLease(ctx, cfg.Lease)
		if err == nil {
			failures = 0
			err = newWorker(ctx, q, cfg, handler, lease, started).serve(ctx)
		}
		switch {
		case q.ctx.Err() != nil:
			return ErrClosed
		case errors.Is(err, errFormat):
			return err
		case ctx.Err() == nil:
			q.config.Logger.Warn("worker has no lease; trying for a new one", "worker", cfg.Name, "error", err)
			sleep(ctx, backoff(10*time.Millisecond, locks.RenewalInterval(cfg.Lease), failures))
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
		var r result
		for _, s := range q.shards {
			if r.err == nil {
				r.err = s.setUp(ctx, false)
			}
		}
		if r.err == nil {
			r.lease, r.err = locks.Obtain(ctx, q.rdb, ttl, q.leaseKeys)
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

func (q *Queue) leaseKeys(token string) (keys []string) {
	for _, s := range q.shards {
		keys = append(keys, s.keys.lease(token))
	}
	return keys
}

// A worker is the life of one lease.
type worker struct {
	queue   *Queue
	config  WorkerConfig
	handler Handler
	lease   *locks.Lease
	started time.Time
	// ctx is the parent of every handler's. It ends with ErrFenced when the lease does.
	ctx    context.Context
	cancel context.CancelCauseFunc
	links  []*link
	claims *claims
	// handingBack is set once the grace period is over.
	handingBack atomic.Bool

	mu   sync.Mutex
	runs map[string]*Run // by session token
}

func newWorker(ctx context.Context, q *Queue, cfg WorkerConfig, handler Handler, lease *locks.Lease, started time.Time) *worker {
	w := &worker{queue: q, config: cfg, handler: handler, lease: lease, started: started, runs: map[string]*Run{}}
	w.ctx, w.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	w.claims = newClaims(w)
	for _, s := range q.shards {
		w.links = append(w.links, newLink(w, s))
	}
	return w
}

func (w *worker) fence(cause error) {
	if !errors.Is(cause, ErrFenced) {
		cause = fmt.Errorf("%w: %w", ErrFenced, cause)
	}
	w.cancel(cause)
}

// serve works until ctx ends or the lease is lost, and returns why it was lost.
func (w *worker) serve(ctx context.Context) error {
	defer context.AfterFunc(w.lease.Context(), func() { w.fence(locks.ErrLeaseLost) })()
	defer context.AfterFunc(w.queue.ctx, func() { w.fence(ErrClosed) })()
	var loops sync.WaitGroup
	for _, l := range w.links {
		go func() { w.fence(l.pipe.run(w.ctx)) }()
		loops.Go(l.doChores)
	}
	defer w.queue.bells.listen(&listener{channel: workChannel(w.queue.config.Namespace), hear: w.hear, catchUp: w.pulse})()
	w.pulse()
	stopPulses := every(locks.RenewalInterval(w.config.Lease), w.pulse)

	var lost error
	select {
	case <-w.ctx.Done():
		lost = context.Cause(w.ctx)
	case <-ctx.Done():
		w.drain()
	}
	stopPulses()
	w.fence(ErrShutdown)
	w.lease.Abandon()
	loops.Wait()
	if lost == nil {
		w.signOff()
	}
	return lost
}

// drain ends the worker's runs: by themselves, by their contexts, and at last without their handlers.
func (w *worker) drain() {
	w.claims.drain()
	w.pulse()
	if w.claims.waitIdle(w.config.ShutdownGrace) {
		return
	}
	w.handingBack.Store(true)
	for _, r := range w.activeRuns() {
		r.stop(ErrShutdown)
	}
	if w.claims.waitIdle(windDown) {
		return
	}
	for _, r := range w.activeRuns() {
		go r.end(Reply{}, ErrShutdown)
	}
	w.claims.waitIdle(lastCalls)
}

// signOff removes the worker from Redis, so that nobody has to wait for its lease to run out.
func (w *worker) signOff() {
	ctx, cancel := context.WithTimeout(context.Background(), lastCalls)
	defer cancel()
	waitUpTo(lastCalls, func() {
		if err := w.queue.recoverWorker(ctx, w.lease.Token(), w.config.MaxFailures); err != nil {
			w.queue.config.Logger.Warn("worker could not sign off; its lease will run out", "worker", w.config.Name, "error", err)
		}
	})
}

func (w *worker) activeRuns() []*Run {
	w.mu.Lock()
	defer w.mu.Unlock()
	runs := make([]*Run, 0, len(w.runs))
	for _, r := range w.runs {
		runs = append(runs, r)
	}
	return runs
}

func (w *worker) pulse() {
	for _, l := range w.links {
		l.want(needPulse | needTick | needSignals)
	}
}

// hear acts on the notices of lua/bell.lua.
func (w *worker) hear(payload string) {
	notices := tokens(payload)
	index := int(number(notices.upTo("\n")))
	if index >= len(w.links) {
		return // a queue of the same name in another database
	}
	for l := w.links[index]; notices != ""; {
		switch notice := tokens(notices.upTo("\n")); notice.next() {
		case "ready":
			w.claims.noteReady(notice.next(), index, notice.int(), splitList(notice.next()))
		case "room":
			w.claims.noteRoom(notice.next())
		case "due":
			l.tickAlarm.within(notice.duration())
		case "orphans":
			poke(l.chores)
		case "signal":
			if notice.next() == w.lease.Token() {
				l.want(needSignals)
			}
		}
	}
}
