package redisq_test

import (
	"context"
	"slices"
	"testing"

	"github.com/laneq/laneq/redisq"
)

func (t *turn) load(name string) redisq.Saved {
	t.r.t.Helper()
	saved, err := t.Load(t.r.ctx, name)
	t.r.ok(err)
	return saved
}

func TestTheStoreFollowsItsSessionToAnyWorker(t *testing.T) {
	r := newRig(t)
	first := r.work()
	a := r.start("a")
	r.ok(a.Save(r.ctx, "history", []byte("\x00\xffbytes"), "a"))
	r.ok(a.Save(r.ctx, "checkpoint", []byte("gone")))
	r.ok(a.Save(r.ctx, "checkpoint", nil))
	a.finish()
	first.shutDown()
	first.exits()
	r.work()
	b := r.start("b")
	r.equal("history", string(b.load("history").Data), "\x00\xffbytes")
	r.list("ids of this run", b.load("history").IDs)
	r.equal("deleted value", string(b.load("checkpoint").Data), "")
	r.equal("another session's", string(r.start("c", in("other")).load("history").Data), "")
}

func TestALaterAttemptLearnsWhichMessagesASaveContains(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.ok(a.Save(r.ctx, "history", []byte("a"), "a"))
	r.sendAll([]string{"b", "c"})
	a.take("b", "c")
	r.ok(a.Save(r.ctx, "history", []byte("ab"), "b"))
	a.retry()
	again := r.next("a")
	saved := again.load("history")
	r.equal("history", string(saved.Data), "ab")
	missing := slices.DeleteFunc(again.Inputs(), saved.Contains)
	r.equal("missing", missing, []redisq.Input{{IDs: []string{"c"}, Text: "c"}})
	r.list("ids under another name", again.load("checkpoint").IDs)
}

func TestAnAbortedRunMaySaveWhileItWindsDown(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.abort("a")
	a.cancelled(redisq.ErrAborted)
	r.ok(a.Save(context.WithoutCancel(a.ctx), "history", []byte("last words")))
	a.finish()
	r.equal("history", string(r.start("b").load("history").Data), "last words")
}

func TestAnEarlierAttemptCanNoLongerWrite(t *testing.T) {
	r := newRig(t)
	stale := r.busy()
	stale.retry()
	current := r.next("a")
	r.expect(current.Fence > stale.Fence, "fence went from %d to %d", stale.Fence, current.Fence)
	r.send("b")
	stale.Write("stale")
	r.fails(stale.Save(r.ctx, "history", []byte("stale")), redisq.ErrFenced)
	r.fails(stale.AcceptSteering(r.ctx, false), redisq.ErrFenced)
	_, err := stale.TakeSteering(r.ctx)
	r.fails(err, redisq.ErrFenced)
	_, err = stale.SendChild(r.ctx, redisq.Message{Session: "child", Text: "stale"})
	r.fails(err, redisq.ErrFenced)
	r.equal("history", string(current.load("history").Data), "")
	current.take("b")
	current.finish()
	r.list("deltas", r.deltas())
}
