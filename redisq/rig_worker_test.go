package redisq_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq"
)

var errTool = errors.New("the tool broke")

// worker is a process of the rig's fleet, with a connection of its own.
type worker struct {
	*rig
	name     string
	shutDown context.CancelFunc
	exited   chan struct{}
}

// work starts a worker whose handler passes each run to the test.
func (r *rig) work(configure ...func(*redisq.WorkerConfig)) *worker {
	return r.serve(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		t := &turn{Run: run, r: r, ctx: ctx, result: make(chan func() (redisq.Reply, error), 1)}
		select {
		case r.started <- t:
		case <-r.ctx.Done():
		}
		select {
		case result := <-t.result:
			return result()
		case <-r.ctx.Done():
			return redisq.Reply{}, nil
		}
	}, configure...)
}

// serve starts a worker. Its lease is so long that no catch-up on the lease's
// refresh can hide a missing wake-up.
func (r *rig) serve(handler redisq.Handler, configure ...func(*redisq.WorkerConfig)) *worker {
	config := redisq.WorkerConfig{
		Name: rand.Text(), Lease: forever, AbortGrace: forever, ShutdownGrace: patience,
		RetryBackoff: time.Microsecond, DeltaInterval: time.Millisecond,
	}
	for _, f := range configure {
		f(&config)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	w := &worker{rig: r.elsewhere(), name: config.Name, shutDown: cancel, exited: make(chan struct{})}
	go func() {
		defer close(w.exited)
		_ = w.Work(ctx, config, handler)
	}()
	r.t.Cleanup(w.exits)
	return w
}

// drains asks the worker to stop, and waits until it takes nothing new.
func (w *worker) drains() {
	w.t.Helper()
	w.shutDown()
	w.until("the worker drains", func() bool {
		workers, err := w.Workers(w.ctx)
		w.ok(err)
		return !slices.ContainsFunc(workers, func(listed redisq.Worker) bool { return listed.Name == w.name && !listed.Draining })
	})
}

func (w *worker) exits() {
	w.t.Helper()
	receive(w.rig, "the worker to exit", w.exited)
}

// dies cuts the worker off without a word and lets its lease run out at once.
// The next worker to start finds it overdue.
func (w *worker) dies() {
	w.t.Helper()
	workers, err := w.Workers(w.ctx)
	w.ok(err)
	id := workers[slices.IndexFunc(workers, func(listed redisq.Worker) bool { return listed.Name == w.name })].ID
	w.ok(w.rdb.Close())
	w.ok(w.Close())
	w.exits()

	rdb := redis.NewClient(&redis.Options{Addr: w.addr})
	defer rdb.Close()
	leases, err := rdb.Keys(w.ctx, "*:lease:"+id).Result()
	w.ok(err)
	for _, lease := range leases {
		w.ok(rdb.Del(w.ctx, lease).Err())
		w.ok(rdb.ZAddXX(w.ctx, strings.TrimSuffix(lease, "lease:"+id)+"workers", redis.Z{Member: id}).Err())
	}
}

// turn is one attempt, whose handler blocks until the test ends it.
type turn struct {
	*redisq.Run
	r      *rig
	ctx    context.Context
	result chan func() (redisq.Reply, error)
}

// busy starts a worker and a run of message "a".
func (r *rig) busy(options ...option) *turn {
	r.t.Helper()
	r.work()
	return r.start("a", options...)
}

// start sends a message that must be the next to run.
func (r *rig) start(id string, options ...option) *turn {
	r.t.Helper()
	r.send(id, options...)
	return r.next(id)
}

func (r *rig) any() *turn {
	r.t.Helper()
	return receive(r, "a run to start", r.started)
}

// next waits for a run, which must be of exactly these messages.
func (r *rig) next(ids ...string) *turn {
	r.t.Helper()
	t := receive(r, fmt.Sprint("a run of ", ids), r.started)
	r.list("messages of the next run", idsOf(t.Messages), ids...)
	return t
}

// drain expects one turn for each id, then an idle chat.
func (r *rig) drain(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		r.next(id).finish()
	}
	r.are(redisq.Completed, ids...)
	r.idle()
}

// stillWaiting gives the workers a fair chance to start these messages, by
// passing a later one through another lane, and checks that they did not.
func (r *rig) stillWaiting(ids ...string) {
	r.t.Helper()
	r.start(fmt.Sprint("probe-", len(r.sessions)), in("probe"), on("probe")).finish()
	r.are(redisq.Waiting, ids...)
}

func (t *turn) finish() {
	t.r.t.Helper()
	t.reply(redisq.Reply{})
}

func (t *turn) reply(reply redisq.Reply) {
	t.r.t.Helper()
	t.end(func() (redisq.Reply, error) { return reply, nil })
}

func (t *turn) fail(err error) {
	t.r.t.Helper()
	t.end(func() (redisq.Reply, error) { return redisq.Reply{}, err })
}

func (t *turn) retry() {
	t.r.t.Helper()
	t.fail(redisq.Retry(errTool))
}

// end lets the handler return and waits until Redis knows.
func (t *turn) end(result func() (redisq.Reply, error)) {
	t.r.t.Helper()
	t.result <- result
	t.r.until("the attempt ends", func() bool { return !t.holdsFence() })
}

func (t *turn) holdsFence() bool {
	run := t.r.session(t.Session).Run
	return run != nil && run.Active && run.ID == t.ID && run.Attempt == t.Attempt
}

// take is a boundary, at which exactly these steers must be on offer.
func (t *turn) take(ids ...string) []redisq.Message {
	t.r.t.Helper()
	steers, err := t.TakeSteering(t.r.ctx)
	t.r.ok(err)
	t.r.list("steers taken", idsOf(steers), ids...)
	return steers
}

// cancelled waits for the handler's context to end with this cause.
func (t *turn) cancelled(cause error) {
	t.r.t.Helper()
	receive(t.r, "the handler's context to end", t.ctx.Done())
	t.r.fails(context.Cause(t.ctx), cause)
}

// stops is a well-behaved handler's answer to cancellation.
func (t *turn) stops(cause error) {
	t.r.t.Helper()
	t.cancelled(cause)
	t.fail(t.ctx.Err())
}

// goesOn checks that nothing has told the run to stop.
func (t *turn) goesOn() {
	t.r.t.Helper()
	t.r.expect(t.holdsFence(), "the run lost its fence")
	t.r.equal("reason to stop", t.r.session(t.Session).Run.Stopping, "")
	t.r.ok(context.Cause(t.ctx))
}
