package redisq_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestWhoMayCancelAMessage(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		owner, requester string
		admin            bool
		want             error
	}{
		{owner: "ana", requester: "ana"},
		{owner: "", requester: "bo"},
		{owner: "", requester: ""},
		{owner: "ana", requester: "bo", admin: true},
		{owner: "ana", requester: "bo", want: redisq.ErrForbidden},
		{owner: "ana", requester: "Ana", want: redisq.ErrForbidden},
		{owner: "ana", requester: "", want: redisq.ErrForbidden},
	} {
		id := fmt.Sprintf("%+v", c)
		r.send(id, by(c.owner))
		_, err := r.Abort(r.ctx, redisq.AbortRequest{Session: chat, ID: id, Requester: c.requester, Admin: c.admin})
		r.fails(err, c.want)
		r.equal("cancelled "+id, r.status(id).State == redisq.Cancelled, c.want == nil)
	}
}

func TestASteerCancelledBeforeTheBoundaryIsNeverSeen(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c"})
	result := r.abort("b")
	r.equal("result", result, redisq.AbortResult{Aborted: true, IDs: []string{"b"}})
	r.are(redisq.Cancelled, "b")
	a.take("c")
	a.goesOn()
}

func TestAbortingAMessageOfTheRunAbortsTheRunAndNothingElse(t *testing.T) {
	for _, id := range []string{"a", "steer"} {
		t.Run(id, func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("steer")
			a.take("steer")
			r.send("b")
			result := r.elsewhere().abort(id)
			r.equal("result", result, redisq.AbortResult{Aborted: true, IDs: []string{"a", "steer"}, RunID: a.ID})
			a.stops(redisq.ErrAborted)
			r.are(redisq.Aborted, "a", "steer")
			r.drain("b")
		})
	}
}

func TestAGuestCannotAbortTheOwnersRunThroughTheirTakenSteer(t *testing.T) {
	r := newRig(t)
	a := r.busy(by("owner"))
	r.send("b", by("guest"))
	a.take("b")
	for _, id := range []string{"b", "a", ""} {
		_, err := r.abortAs("guest", id)
		r.fails(err, redisq.ErrForbidden)
	}
	a.goesOn()
	_, err := r.abortAs("owner", "b")
	r.ok(err)
	a.stops(redisq.ErrAborted)
}

func TestAbortingWhatIsUnknownOrFinishedAbortsNothing(t *testing.T) {
	r := newRig(t)
	r.busy(by("ana")).finish()
	nothing := func(id string) {
		result, err := r.abortAs("bo", id)
		r.ok(err)
		r.expect(!result.Aborted && len(result.IDs) == 0, "abort of %q: %+v", id, result)
	}
	nothing("")
	b := r.start("b")
	nothing("a")
	nothing("never sent")
	r.are(redisq.Completed, "a")
	b.goesOn()
}

func TestASessionAbortCancelsWhatWaitsThenStopsTheRun(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("steer")
	r.overflow(1, modes.DropSummarize, "folded", "b")
	result := r.abort("")
	r.list("ids", slices.Sorted(slices.Values(result.IDs)), "a", "b", "folded", "steer")
	r.are(redisq.Cancelled, "steer", "folded", "b")
	a.stops(redisq.ErrAborted)
	r.are(redisq.Aborted, "a")
	r.idle()
}

func TestASessionAbortLeavesOtherOwnersWork(t *testing.T) {
	r := newRig(t)
	a := r.busy(by("ana"))
	for id, owner := range []string{"bo", "ana", "", "cy", "bo"} {
		r.send(fmt.Sprint("m", id), by(owner), as(modes.Followup))
	}
	result, err := r.abortAs("bo", "")
	r.ok(err)
	r.list("ids", result.IDs, "m0", "m2", "m4")
	a.goesOn()
	_, err = r.abortAs("bo", "")
	r.fails(err, redisq.ErrForbidden)
	_, err = r.abortAs("ana", "")
	r.ok(err)
	a.stops(redisq.ErrAborted)
	r.drain("m3")
}

func TestAnAbortIsFinalWhateverTheHandlerReturns(t *testing.T) {
	for name, err := range map[string]error{"success": nil, "error": errTool, "retry": redisq.Retry(errTool), "postponement": redisq.Postpone(errTool, 0)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			a.Write("so far")
			r.abort("a")
			a.fail(err)
			r.equal("text kept", r.ends(redisq.Aborted, "a").Reply.Text, "so far")
			r.list("dead letters", r.dead())
			r.idle()
		})
	}
}

func TestAStoppedSteerDoesNotComeBackWhenHandedBack(t *testing.T) {
	r := newRig(t)
	a := r.busy(by("ana"))
	r.send("own", by("ana"))
	r.send("other", by("bo"))
	a.take("own", "other")
	r.command("/stop", by("ana"))
	a.HandBack("own", "other")
	a.stops(redisq.ErrAborted)
	r.are(redisq.Aborted, "own")
	r.drain("other")
}

func TestAHandlerThatIgnoresAnAbortIsFencedOff(t *testing.T) {
	r := newRig(t, limited("main", 1))
	r.work(func(c *redisq.WorkerConfig) { c.AbortGrace, c.Concurrency = 20*time.Millisecond, 1 })
	a := r.start("a")
	r.send("b", as(modes.Followup))
	r.abort("a")
	b := r.next("b")
	r.are(redisq.Aborted, "a")
	r.fails(a.Save(r.ctx, "history", []byte("late")), redisq.ErrFenced)
	r.send("c")
	_, err := a.TakeSteering(r.ctx)
	r.fails(err, redisq.ErrFenced)
	a.reply(redisq.Reply{Text: "late"})
	b.take("c")
	b.finish()
	r.are(redisq.Aborted, "a")
}

func TestARunBetweenAttemptsHoldsNoSlotAndEndsAsAbortedIfStopped(t *testing.T) {
	r := newRig(t, limited("main", 1))
	a := r.busy()
	r.send("b", as(modes.Followup))
	a.fail(redisq.Postpone(errTool, forever))
	r.start("other", in("other")).finish()
	s := r.session(chat)
	r.equal("session", []any{s.Phase, s.Run.ID, s.Run.Active}, []any{redisq.PhaseRetry, a.ID, false})
	r.are(redisq.Waiting, "b")
	r.abort("a")
	r.are(redisq.Aborted, "a")
	r.drain("b")
}

func TestAWaitingMessageIsNotListedAsARun(t *testing.T) {
	r := newRig(t)
	r.send("a")
	page, err := r.Sessions(r.ctx, redisq.SessionFilter{}, redisq.PageRequest{})
	r.ok(err)
	r.equal("sessions", len(page.Items), 1)
	for _, s := range []redisq.Session{r.session(chat), page.Items[0]} {
		r.expect(s.Run == nil && s.Phase == redisq.PhaseReady && s.WaitingCount == 1, "session: %+v", s)
	}
	r.abort("a")
	r.are(redisq.Cancelled, "a")
	lane := r.lane("main")
	r.equal("lane", []int{lane.Active, lane.Ready, lane.Depth}, []int{0, 0, 0})
}

func TestAMessageBehindATimedOutRunGetsItsOwnFullTimeout(t *testing.T) {
	const timeout = 150 * time.Millisecond
	r := newRig(t, func(c *redisq.Config) { c.RunTimeout = timeout })
	r.sendAll([]string{"a", "b"}, as(modes.Followup))
	r.work()
	r.next("a").stops(redisq.ErrTimedOut)
	r.next("b").stops(redisq.ErrTimedOut)
	ran := r.ends(redisq.TimedOut, "b").Finished.Sub(r.ends(redisq.TimedOut, "a").Finished)
	r.expect(ran >= timeout-time.Millisecond, "b had only %v", ran)
}

func TestTheTimeoutSpansAttempts(t *testing.T) {
	r := newRig(t)
	r.serve(func(context.Context, *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, redisq.Postpone(errTool, 20*time.Millisecond)
	})
	r.send("a", lasting(200*time.Millisecond))
	r.ends(redisq.TimedOut, "a")
}

func TestATimeoutEndsARunThatIsWaitingForItsNextAttempt(t *testing.T) {
	r := newRig(t)
	r.busy(lasting(200 * time.Millisecond)).fail(redisq.Postpone(errTool, forever))
	r.ends(redisq.TimedOut, "a")
}
