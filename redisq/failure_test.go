package redisq_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func (r *rig) dead() []string {
	r.t.Helper()
	page, err := r.DeadLetters(r.ctx, "", redisq.PageRequest{})
	r.ok(err)
	return pluck(page.Items, func(d redisq.DeadLetter) string { return d.Message.ID })
}

func impatient(c *redisq.WorkerConfig) { c.ShutdownGrace = time.Nanosecond }

func TestADeadWorkersRunStartsAgainWithItsSteers(t *testing.T) {
	r := newRig(t)
	w := r.work()
	a := r.start("a")
	r.send("taken")
	a.take("taken")
	r.send("offered")
	w.dies()
	r.work()
	again := r.next("a")
	r.equal("run", []any{again.ID, again.Attempt, again.Fence > a.Fence}, []any{a.ID, 2, true})
	r.list("earlier steers", idsOf(again.Steers), "taken")
	r.mentions(again.Prompt(), "a", "taken")
	again.take("offered")
	again.finish()
	r.are(redisq.Completed, "a", "taken", "offered")
	r.until("the dead worker's slot is free", func() bool { return r.lane("main").Active == 0 })
}

func TestARecoveredRunIsFirstInItsLane(t *testing.T) {
	r := newRig(t, oneShard, limited("main", 1))
	w := r.work()
	r.start("a")
	r.sendApart([]string{"x", "y"})
	w.dies()
	r.work()
	r.drain("a", "x", "y")
}

func TestWorkThatMustNotBeRepeatedFailsWithItsWorker(t *testing.T) {
	r := newRig(t)
	w := r.work()
	r.start("a", fragile)
	r.send("b", fragile)
	w.dies()
	r.work()
	r.ends(redisq.Failed, "a")
	r.list("dead letters", r.dead(), "a")
	r.drain("b")
}

func TestAnAbortIsFinalEvenIfTheWorkerThenDies(t *testing.T) {
	r := newRig(t, retaining(func(k *redisq.Retention) { k.Deltas = briefly }))
	w := r.work()
	a := r.start("a")
	a.says("so far")
	r.abort("a")
	w.dies()
	r.work()
	status := r.ends(redisq.Aborted, "a")
	r.idle()
	r.passDeltaRetention()
	r.mentions(fmt.Sprint(status.Reply, r.deltas()), "so far")
}

func TestAWorkerCutOffFromRedisCancelsItsHandlersBeforeTheirRunsStartElsewhere(t *testing.T) {
	r := newRig(t)
	w := r.work(func(c *redisq.WorkerConfig) { c.Lease = 2 * time.Second }, impatient)
	a := r.start("a")
	r.ok(w.rdb.Close())
	r.work()
	r.next("a")
	r.fails(context.Cause(a.ctx), redisq.ErrFenced)
}

func TestAnErrorOrPanicFailsTheRunAndTheSessionGoesOn(t *testing.T) {
	for name, result := range map[string]func() (redisq.Reply, error){
		"error": func() (redisq.Reply, error) { return redisq.Reply{}, errTool },
		"panic": func() (redisq.Reply, error) { panic(errTool) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("b")
			a.end(result)
			status := r.ends(redisq.Failed, "a")
			r.equal("attempts", status.Attempt, 1)
			r.mentions(status.Reason, errTool.Error())
			r.drain("b")
		})
	}
}

func TestTheThirdFailureOrLostWorkerFailsTheRun(t *testing.T) {
	for _, story := range []string{"retry retry retry", "lost lost lost", "retry lost retry"} {
		t.Run(story, func(t *testing.T) {
			r := newRig(t)
			w := r.work()
			r.send("a")
			for failure := range strings.FieldsSeq(story) {
				if a := r.next("a"); failure == "retry" {
					a.retry()
				} else {
					w.dies()
					w = r.work()
				}
			}
			r.equal("attempts", r.ends(redisq.Failed, "a").Attempt, 3)
			r.list("dead letters", r.dead(), "a")
		})
	}
}

func TestAHandBackByALiveWorkerIsNoFailure(t *testing.T) {
	r := newRig(t)
	r.send("a")
	for range 4 {
		w := r.work(impatient)
		r.next("a").fail(redisq.Postpone(errTool, 0))
		a := r.next("a")
		w.shutDown()
		a.stops(redisq.ErrShutdown)
		w.exits()
	}
	r.work()
	r.next("a").retry()
	r.next("a").retry()
	r.drain("a")
}

func TestRetriesBackOffWithJitter(t *testing.T) {
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.RetryBackoff = 10 * time.Second })
	delays := map[time.Duration]bool{}
	for _, id := range numbered("m", 4) {
		r.start(id, in(id)).retry()
		s := r.session(id)
		delay := s.Due.Sub(r.events(id, redisq.EventRetrying)[0].At)
		r.expect(s.Phase == redisq.PhaseRetry && delay >= 5*time.Second && delay <= 20*time.Second, "session: %+v", s)
		delays[delay] = true
	}
	r.expect(len(delays) > 1, "every delay is %v", delays)
}

func TestLaterRetriesWaitLonger(t *testing.T) {
	const backoff = 2 * time.Millisecond
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.RetryBackoff, c.MaxFailures = backoff, 10 })
	a := r.start("a")
	for range 6 {
		a.retry()
		a = r.next("a")
	}
	before := time.Now()
	a.retry()
	r.next("a")
	r.expect(time.Since(before) > 16*backoff, "the seventh retry came after %v", time.Since(before))
}

func TestDeadLettersAreKeptWholeUntilSentAgainOrPurged(t *testing.T) {
	r := newRig(t)
	a := r.busy(from("Ana"), thread("7"), func(m *redisq.Message) { m.Data = json.RawMessage(`{"file":1}`) })
	r.send("b", thread("7"))
	a.take("b")
	a.fail(errTool)
	page, err := r.DeadLetters(r.ctx, chat, redisq.PageRequest{})
	r.ok(err)
	r.list("dead letters", slices.Sorted(slices.Values(r.dead())), "a", "b")
	letter := page.Items[slices.IndexFunc(page.Items, func(d redisq.DeadLetter) bool { return d.Message.ID == "a" })]
	r.equal("letter", []any{letter.Message, letter.RunID}, []any{a.Messages[0], a.ID})
	r.mentions(letter.Reason, errTool.Error())

	r.ok(r.PurgeDeadLetter(r.ctx, chat, "b"))
	receipt, err := r.ResendDeadLetter(r.ctx, chat, "a")
	r.ok(err)
	again := r.next(receipt.ID)
	want := letter.Message
	want.Queue.Mode = modes.Followup
	r.equal("message sent again", again.Messages[0], want)
	again.finish()
	r.list("dead letters", r.dead())
	_, err = r.ResendDeadLetter(r.ctx, chat, "b")
	r.fails(err, redisq.ErrNotFound)
	r.fails(r.PurgeDeadLetter(r.ctx, chat, "a"), redisq.ErrNotFound)
	r.idle()
}

func TestADeadLetterIsNotLostWhenItsResendIsRefused(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Limits.SessionMessages = 1 })
	r.busy().fail(errTool)
	r.start("b")
	_, err := r.ResendDeadLetter(r.ctx, chat, "a")
	r.fails(err, redisq.ErrLimit)
	r.list("dead letters", r.dead(), "a")
}

func TestADeadLetterThatLooksLikeACommandIsResentAsText(t *testing.T) {
	r := newRig(t)
	r.busy(saying("/steer /stop")).fail(errTool)
	receipt, err := r.ResendDeadLetter(r.ctx, chat, "a")
	r.ok(err)
	r.equal("prompt", r.next(receipt.ID).Prompt(), "/stop")
}

func TestAStoppingWorkerTakesNothingNewAndLetsRunsFinish(t *testing.T) {
	r := newRig(t)
	w := r.work()
	a := r.start("a")
	w.drains()
	r.send("steer")
	r.send("b", as(modes.Followup))
	r.send("other", in("other"))
	a.take("steer")
	a.goesOn()
	a.finish()
	w.exits()
	r.are(redisq.Completed, "a", "steer")
	r.are(redisq.Waiting, "b", "other")
}

func TestAfterItsGraceAWorkerHandsItsRunsBackAtOnce(t *testing.T) {
	r := newRig(t)
	w := r.work(impatient)
	a, once := r.start("a"), r.start("once", in("other"), fragile)
	r.send("steer")
	a.take("steer")
	r.work()
	w.shutDown()
	a.cancelled(redisq.ErrShutdown)
	once.cancelled(redisq.ErrShutdown)
	w.exits() // though neither handler has returned
	r.list("earlier steers", idsOf(r.next("a").Steers), "steer")
	r.ends(redisq.Failed, "once")
}
