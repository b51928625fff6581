package redisq

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// A shardWorker is a worker's presence on one shard.
type shardWorker struct {
	*worker
	shard  *store.Shard
	caller *store.Caller

	wantsHeartbeat          atomic.Bool
	nextDeadline, nextTimer timing.Alarm
	// These wake its chores.
	timers, expiry, recovery chan struct{}
	overdue                  atomic.Pointer[[]string]
	// wasFull is what the last heartbeat saw of Redis's memory.
	wasFull bool
	// unmatched are the signals of the last heartbeat that were for no run.
	unmatched []string
}

func newShardWorker(w *worker, s *store.Shard) *shardWorker {
	sw := &shardWorker{
		worker: w, shard: s, caller: s.NewWorker(w.lease.Token()),
		timers: make(chan struct{}, 1), expiry: make(chan struct{}, 1), recovery: make(chan struct{}, 1),
	}
	sw.nextDeadline.Ring = sw.requestHeartbeat
	sw.nextTimer.Ring = func() { timing.Poke(sw.timers) }
	sw.caller.Trailer = func(call *transport.Call) {
		if sw.wantsHeartbeat.Swap(false) {
			call.Include(sw.caller.HeartbeatOp(w.config.Lease, w.profile(), sw.catchUp))
		}
		w.slots.AddClaims(s.Index, call)
	}
	sw.wantsHeartbeat.Store(true) // the first call must list the worker, or its death would go unnoticed
	return sw
}

func (w *worker) heartbeat() {
	for _, sw := range w.shards {
		sw.requestHeartbeat()
	}
}

func (sw *shardWorker) requestHeartbeat() {
	sw.wantsHeartbeat.Store(true)
	sw.caller.Kick()
}

func (w *worker) profile() *schema.Profile {
	w.mu.Lock()
	defer w.mu.Unlock()
	return &schema.Profile{
		Name: w.config.Name, Lanes: w.config.Lanes, Concurrency: int32(min(w.config.Concurrency, math.MaxInt32)),
		Active: int32(len(w.runs)), Draining: w.slots.IsDraining(), Started: w.started.UnixMilli(),
	}
}

// catchUp stands in for any notice that was lost.
func (sw *shardWorker) catchUp(h store.Heartbeat) {
	if h.NextDeadline > 0 {
		sw.nextDeadline.Within(h.NextDeadline + time.Millisecond)
	}
	if h.NextTimer > 0 {
		sw.nextTimer.Within(h.NextTimer)
	}
	if h.NextExpiry == time.Millisecond {
		timing.Poke(sw.expiry)
	}
	if len(h.Overdue) > 0 {
		sw.overdue.Store(&h.Overdue)
		timing.Poke(sw.recovery)
	}
	// Most signals are for runs that have ended. One may be for a run whose claim is still being answered, so each gets two looks.
	signals := slices.Concat(sw.unmatched, h.Signals)
	sw.unmatched = slices.DeleteFunc(h.Signals, func(key string) bool { return sw.run(key) != nil })
	for _, key := range signals {
		if sw.run(key) != nil {
			sw.signal(sw.shard.Index, key)
		}
	}
	if h.MoreSignals {
		sw.requestHeartbeat()
	}
	sw.slots.CatchUp(sw.shard.Index, h.Ready)

	isFull := sw.shard.IsFull()
	if isFull && !sw.wasFull {
		sw.queue.config.Logger.Warn("new turns wait until Redis uses under 97% of its maxmemory: raise that, or shorten the retention",
			"worker", sw.config.Name, "shard", sw.shard.Index)
	}
	sw.wasFull = isFull
}

// signal tells a run that someone else has changed its session. A run's claim and changes all go through
// one caller, which so learns of things in order. A signal that overtakes the claim's answer goes to each that could have it.
func (w *worker) signal(shard int, key string) {
	r := w.run(key)
	for _, caller := range w.callers {
		if caller.Shard.Index == shard && (r == nil || r.caller == caller || r.ended.Load()) {
			w.inspect(caller, key)
		}
	}
}

func (w *worker) inspect(caller *store.Caller, key string) {
	var (
		fence     int64
		stop      string
		hasOffers bool
	)
	caller.Apply(key, &store.Change{
		Step: func(s *session.Session) {
			if fence = 0; s.Run.GetHolder() == w.lease.Token() {
				fence, stop, hasOffers = s.Run.Fence, s.Run.Stop, s.MayHaveOffers()
			}
		},
		Done: func(err error) {
			switch r := w.run(key); {
			case r == nil || r.caller != caller:
			case err != nil || fence != r.Fence:
				r.stop(ErrFenced)
			default:
				r.heed(stop, hasOffers)
			}
		},
	})
}
