package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/store"
)

const namespace = "laneq"

// A world is a queue and the processes around it.
type world struct {
	ctx       context.Context
	server    *server
	shards    int
	retention *schema.Retention
	processes []*process
	// direct makes the calls that are a single step, and answers them at once.
	direct *store.Store

	history []entry
	// trace, if set, gets a line for everything that happens.
	trace *strings.Builder
}

func retaining(period time.Duration) *schema.Retention {
	ms := period.Milliseconds()
	return &schema.Retention{Messages: ms, Events: ms, Conversations: ms, Deltas: 100, EventBytes: 1 << 20}
}

// newWorld empties the server and sets a queue up on it, which lasts as long as ctx.
func newWorld(ctx context.Context, s *server, shards int, retention *schema.Retention) *world {
	w := &world{ctx: ctx, server: s, shards: shards, retention: retention}
	w.must(s.reset(ctx))
	w.direct = w.newStore(1)
	w.direct.Start(ctx)
	for _, shard := range w.direct.Shards {
		w.must(shard.SetUp(ctx, false))
	}
	return w
}

// newStore returns a process's store, whose clock is slower than Redis's by a factor.
func (w *world) newStore(slowness time.Duration) *store.Store {
	born := w.server.now
	return store.New(w.server, store.Options{
		Namespace: namespace, Shards: w.shards, DefaultRetention: w.retention, Logger: slog.Default(),
		Elapsed: func() time.Duration { return born + (w.server.now-born)/slowness },
	})
}

// A failure ends a run, as a panic.
type failure struct{ error }

func (w *world) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%4d %12v  %s\n", w.server.calls, w.server.now-epoch, fmt.Sprintf(format, args...))
	}
}

func (w *world) note(at int, key string, f fact) {
	w.log("    at %d, %s: %T%+v", at, key, f, f)
	w.history = append(w.history, entry{at, key, f})
}

func (w *world) wait(d time.Duration) {
	w.log("%v pass", d)
	w.server.now += d
}

// leftovers names whatever Redis has beyond an empty queue with its live workers, and returns the fleet's totals.
func (w *world) leftovers() (left []string, totals map[string]int) {
	pipeline := w.server.Pipeline()
	keys := pipeline.Keys(w.ctx, "*")
	var locks, counts []*redis.MapStringStringCmd
	var workers []*redis.StringSliceCmd
	expected := map[string]bool{}
	for _, shard := range w.direct.Shards {
		locks = append(locks, pipeline.HGetAll(w.ctx, shard.Prefix+"locks"))
		counts = append(counts, pipeline.HGetAll(w.ctx, shard.Prefix+"totals"))
		workers = append(workers, pipeline.ZRange(w.ctx, shard.Prefix+"workers", 0, -1), pipeline.HKeys(w.ctx, shard.Prefix+"profiles"))
		expected[shard.Ledger] = true
		for _, name := range []string{"locks", "totals", "workers", "profiles"} {
			expected[shard.Prefix+name] = true
		}
	}
	_, err := pipeline.Exec(w.ctx)
	w.must(err)

	isGone := func(token string) bool {
		return slices.ContainsFunc(w.processes, func(p *process) bool { return p.name == token && p.lease != forever })
	}
	for _, key := range keys.Val() {
		_, name, _ := strings.Cut(key, ":v2:")
		kind, owner, _ := strings.Cut(name, ":")
		if !expected[key] && (kind != "call" && kind != "signals" || isGone(owner)) {
			left = append(left, key)
		}
	}
	totals = map[string]int{}
	for i := range w.shards {
		for key := range maps.Keys(locks[i].Val()) {
			if locks[i].Val()[key] != "" {
				left = append(left, "the lock of "+key)
			}
		}
		for name, count := range counts[i].Val() {
			n, err := redis.NewStringResult(count, nil).Int()
			w.must(err)
			totals[name] += n
		}
	}
	for _, listed := range workers {
		for _, token := range listed.Val() {
			if isGone(token) {
				left = append(left, "the listing of "+token)
			}
		}
	}
	slices.Sort(left)
	return left, totals
}
