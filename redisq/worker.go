package redisq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/locks"
	"github.com/laneq/laneq/redisq/internal/slots"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

const (
	// After the grace period, handlers get windDown to return, and Redis gets lastCalls for each closing step.
	windDown  = time.Second
	lastCalls = time.Second
)

// A worker is the life of one lease.
type worker struct {
	queue   *Queue
	config  WorkerConfig
	handler Handler
	lease   *locks.Lease
	started time.Time
	// ctx is the parent of every handler's. It ends with ErrFenced when the lease does.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	shards  []*shardWorker
	callers []*store.Caller
	slots   *slots.Pool
	// forgivesUntil is when runs that it recovers begin to count as failures. Leases that ran out in an outage prove nothing against them.
	forgivesUntil time.Time
	// handingBack is set once the grace period is over.
	handingBack atomic.Bool
	// spare reaches the goroutines that wait for an attempt, and spares counts them.
	spare  chan start
	spares atomic.Int32

	mu   sync.Mutex
	runs map[string]*Run // by session
}

func newWorker(ctx context.Context, q *Queue, cfg WorkerConfig, handler Handler, lease *locks.Lease, started time.Time, afterOutage bool) *worker {
	w := &worker{queue: q, config: cfg, handler: handler, lease: lease, started: started, runs: map[string]*Run{}, spare: make(chan start)}
	w.ctx, w.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	if afterOutage {
		w.forgivesUntil = time.Now().Add(2 * cfg.Lease)
	}
	for _, s := range q.store.Shards {
		sw := newShardWorker(w, s)
		w.shards, w.callers = append(w.shards, sw), append(w.callers, sw.caller)
	}
	if len(w.shards) == 1 {
		twin := w.callers[0].Twin()
		twin.Trailer = func(call *transport.Call) { w.slots.AddClaims(1, call) }
		w.callers = append(w.callers, twin)
	}
	w.slots = slots.NewPool(w.ctx, slots.Config{
		Store: q.store, Callers: w.callers, Lanes: cfg.Lanes, Concurrency: cfg.Concurrency, MayClaim: cfg.Gate.IsOpen, Begin: w.begin,
	})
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
	for _, caller := range w.callers {
		go func() { w.fence(caller.Run(w.ctx)) }()
	}
	for _, sw := range w.shards {
		loops.Go(func() { w.repeat("firing timers", sw.timers, sw.fireTimers) })
		loops.Go(func() { w.repeat("removing what has expired", sw.expiry, sw.expire) })
		loops.Go(func() { w.repeat("recovering a worker", sw.recovery, sw.recoverOverdue) })
	}
	defer w.queue.subscriber.Listen(w.queue.store.WorkListener(w.notices()))()
	defer w.config.Gate.wakes(w)()
	w.heartbeat()
	stopHeartbeats := timing.Every(locks.RenewalInterval(w.config.Lease), w.heartbeat)

	var lost error
	select {
	case <-w.ctx.Done():
		lost = context.Cause(w.ctx)
	case <-ctx.Done():
		w.drain()
	}
	stopHeartbeats()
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
	w.slots.Drain()
	w.heartbeat()
	if w.slots.WaitIdle(w.config.ShutdownGrace) {
		return
	}
	w.handingBack.Store(true)
	for _, r := range w.activeRuns() {
		r.stop(ErrShutdown)
	}
	if w.slots.WaitIdle(windDown) {
		return
	}
	for _, r := range w.activeRuns() {
		go r.end(Reply{}, ErrShutdown)
	}
	w.slots.WaitIdle(lastCalls)
}

// signOff removes the worker from Redis, so that nobody has to wait for its lease to run out.
func (w *worker) signOff() {
	ctx, cancel := context.WithTimeout(context.Background(), lastCalls)
	defer cancel()
	timing.WaitUpTo(lastCalls, func() {
		if err := w.queue.recoverWorker(ctx, w.lease.Token(), w.config.MaxFailures); err != nil {
			w.queue.config.Logger.Warn("worker could not sign off; its lease will run out", "worker", w.config.Name, "error", err)
		}
	})
}

func (w *worker) activeRuns() []*Run {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.runs))
}

func (w *worker) run(key string) *Run {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[key]
}

func (w *worker) notices() store.Notices {
	return store.Notices{
		Ready: w.slots.NoteReady, Room: w.slots.NoteRoom, CatchUp: w.heartbeat,
		Due: func(shard int, in time.Duration) { w.shards[shard].nextTimer.Within(in) },
		Signal: func(shard int, holder, key string) {
			if holder == w.lease.Token() {
				w.signal(shard, key)
			}
		},
	}
}

// repeat does a chore whenever it is woken, for as long as there is more of it. Every worker does each, and doing one twice is harmless.
func (w *worker) repeat(what string, wake chan struct{}, chore func(context.Context) (more bool, err error)) {
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-wake:
		}
		if more, err := chore(w.ctx); err != nil && w.ctx.Err() == nil {
			w.queue.config.Logger.Warn(what+" failed; it will be tried again", "worker", w.config.Name, "error", err)
		} else if more {
			timing.Poke(wake)
		}
	}
}

func (w *worker) logFailure(key string, err error) {
	if err != nil && w.ctx.Err() == nil && !errors.Is(err, ErrFenced) {
		w.queue.config.Logger.Error("a change to a session failed", "worker", w.config.Name, "session", key, "error", err)
	}
}
