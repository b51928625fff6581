package simulation

import (
	"slices"
	"time"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/slots"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/transport"
)

const (
	// forever is a lease that outlasts any run.
	forever     = 1000 * time.Hour
	maxFailures = 3
)

// The lanes and their built-in limits.
var (
	lanes  = []string{"cron", "main"}
	limits = map[string]int{"cron": 1, "main": 4}
)

// A worker is a process with a lease.
type worker struct {
	*process
	// pools has one for each lane, since a pool takes its own lanes in a random order.
	pools          []*slots.Pool
	hear           func(notice string)
	handler        func(*attempt)
	wantsHeartbeat []bool
	// heartbeats has the last answer of each shard.
	heartbeats []store.Heartbeat
	attempts   map[string]*attempt
}

// newWorker starts a worker, whose first calls are on their way.
func (w *world) newWorker(lease time.Duration, concurrency int, slowness time.Duration, handler func(*attempt)) *worker {
	k := &worker{
		process: w.newProcess(slowness), handler: handler, attempts: map[string]*attempt{},
		wantsHeartbeat: make([]bool, w.shards), heartbeats: make([]store.Heartbeat, w.shards),
	}
	k.lease = lease
	var callers []*store.Caller
	for i, s := range k.store.Shards {
		c := s.NewWorker(k.name)
		c.Trailer = func(call *transport.Call) { k.addTrailer(i, call) }
		k.work, callers = append(k.work, k.link(c)), append(callers, c)
	}
	for i, lane := range lanes {
		k.pools = append(k.pools, slots.NewPool(w.ctx, slots.Config{
			Store: k.store, Callers: callers, Lanes: []string{lane}, Concurrency: concurrency, MayClaim: func() bool { return true },
			Begin: func(c *store.Caller, slot *slots.Lane, key string, _ int) {
				k.begin(k.work[c.Shard.Index], k.pools[i], slot, key)
			},
		}))
	}
	k.hear = k.store.WorkListener(k.notices()).Hear
	k.heartbeat()
	for _, l := range k.work {
		l.form()
	}
	return k
}

func (k *worker) poolOf(lane string) *slots.Pool { return k.pools[slices.Index(lanes, lane)] }

func (k *worker) notices() store.Notices {
	return store.Notices{
		Ready: func(shard int, lane string, count int) { k.poolOf(lane).NoteReady(shard, lane, count) },
		Room:  func(lane string) { k.poolOf(lane).NoteRoom(lane) },
		Signal: func(_ int, holder, key string) {
			if holder == k.name {
				k.inspect(key)
			}
		},
	}
}

func (k *worker) heartbeat() {
	for i := range k.wantsHeartbeat {
		k.wantsHeartbeat[i] = true
	}
}

func (k *worker) addTrailer(shard int, call *transport.Call) {
	if k.wantsHeartbeat[shard] {
		k.wantsHeartbeat[shard] = false
		call.Include(k.work[shard].HeartbeatOp(k.lease, &schema.Profile{}, func(h store.Heartbeat) { k.catchUp(shard, h) }))
	}
	for _, pool := range k.pools {
		pool.AddClaims(shard, call)
	}
}

// isDue is what a heartbeat says of a time that has come.
const isDue = time.Millisecond

func (k *worker) catchUp(shard int, h store.Heartbeat) {
	k.heartbeats[shard] = h
	if h.NextTimer == isDue {
		k.later(func() { k.chore(shard, store.Timers, func(s *session.Session) { s.Tick() }) })
	}
	if h.NextExpiry == isDue {
		k.later(func() { k.chore(shard, store.Expiry, (*session.Session).Expire) })
	}
	for _, token := range h.Overdue {
		k.later(func() { k.recoverIfRunOut(shard, token) })
	}
	for _, key := range slices.Sorted(slices.Values(h.Signals)) {
		if k.attempts[key] != nil {
			k.inspect(key)
		}
	}
	for _, pool := range k.pools {
		pool.CatchUp(shard, h.Ready)
	}
}

func (k *worker) chore(shard int, index string, input func(*session.Session)) {
	keys, _, err := k.world.direct.Shards[shard].Due(k.world.ctx, index)
	k.world.must(err)
	k.world.log("%s takes from %s: %v", k.name, index, keys)
	for _, key := range keys {
		k.do(key, input, nil)
	}
}

func (k *worker) recoverIfRunOut(shard int, token string) {
	w := k.world
	hasRunOut, err := w.direct.Shards[shard].HasRunOut(w.ctx, token)
	if w.must(err); hasRunOut {
		w.note(w.server.calls, "", revoked{token, shard})
		k.recoverWorker(token)
	}
}

// recoverWorker revokes, recovers and retires, on one shard after the other. Anything may come between two steps.
func (p *process) recoverWorker(token string) {
	w := p.world
	stages := []func(s *store.Shard, next func()){
		func(s *store.Shard, next func()) {
			w.must(s.Revoke(w.ctx, token))
			w.note(w.server.calls, "", revoked{token, s.Index})
			next()
		},
		func(s *store.Shard, next func()) { p.recoverSessions(s, token, next) },
		func(s *store.Shard, next func()) {
			w.must(s.Retire(w.ctx, token))
			w.log("%s retires %s on shard %d", p.name, token, s.Index)
			next()
		},
	}
	var proceed func(step int)
	proceed = func(step int) {
		if step < len(stages)*w.shards {
			p.later(func() { stages[step/w.shards](w.direct.Shards[step%w.shards], func() { proceed(step + 1) }) })
		}
	}
	proceed(0)
}

func (p *process) recoverSessions(s *store.Shard, token string, next func()) {
	keys, _, err := s.LockedBy(p.world.ctx, token, 0) // a few sessions fit in one page
	p.world.must(err)
	left := len(keys)
	if slices.Sort(keys); left == 0 {
		next()
	}
	for _, key := range keys {
		p.controls[s.Index].apply(key, nil, func(s *session.Session) bool {
			s.Recover(token, maxFailures)
			return true
		}, func(bool) {
			if left--; left == 0 {
				next()
			}
		})
	}
}

// inspect tells an attempt what someone else has done to its session.
func (k *worker) inspect(key string) {
	k.work[k.shardOf(key)].apply(key, nil, func(s *session.Session) (fence int64) {
		if s.Run.GetHolder() == k.name && s.Run.Stop == "" {
			fence = s.Run.Fence
		}
		return fence
	}, func(fence int64) {
		if a := k.attempts[key]; a != nil && a.fence != fence {
			a.stopped = true
		}
	})
}
