package redisq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/locks"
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
