package redisq_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// overflow sends followups under a cap.
func (r *rig) overflow(limit int, drop modes.Drop, ids ...string) {
	r.t.Helper()
	r.sendAll(ids, as(modes.Followup), capped(limit, drop))
}

func TestTwentyMessagesWaitByDefaultAndTheOldestIsThenFolded(t *testing.T) {
	r := newRig(t)
	r.sendAll(append([]string{"a"}, numbered("m", 20)...))
	r.expect(!r.status("m0").Summarized, "folded within the cap")
	r.send("over")
	r.expect(r.status("m0").Summarized && !r.status("m1").Summarized, "not only the oldest is folded")
}

func TestDropNewRefusesTheArrival(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(2, modes.DropNew, "b", "c")
	r.refused(redisq.ErrQueueFull, "d", as(modes.Followup), capped(2, modes.DropNew))
	a.finish()
	r.drain("b", "c")
}

func TestDropOldEndsTheOldest(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(2, modes.DropOld, "b", "c", "d")
	r.are(redisq.Dropped, "b")
	a.finish()
	r.drain("c", "d")
}

func TestOnlyTheOldestIsFoldedAndItsSummaryRunsFirst(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(2, modes.DropSummarize, "b", "c", "d")
	a.goesOn()
	b := r.status("b")
	r.equal("folded message", []any{b.State, b.Summarized}, []any{redisq.Waiting, true})
	r.list("summarized event", r.events(chat, redisq.EventSummarized)[0].MessageIDs, "b")
	a.finish()
	summary := r.next("b")
	r.equal("kind", summary.Kind, redisq.TurnSummary)
	r.equal("prompt", summary.Prompt(), "[Queue overflow] Dropped 1 message due to cap.\nSummary:\n- b")
	summary.finish()
	r.expect(r.ends(redisq.Completed, "b").Summarized, "the finished message no longer shows as summarized")
	r.drain("c", "d")
}

func TestASummaryHasShortLinesAndWholeMessages(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	long := strings.Repeat("語", 400)
	r.send("b", as(modes.Followup), saying(" one \n\t two\u00a0 "))
	r.send("c", as(modes.Followup), saying(long), capped(1, ""))
	r.send("d", as(modes.Followup), from("Ana"), capped(1, ""))
	r.overflow(1, "", "e")
	a.finish()
	summary := r.next("b", "c", "d")
	lines := strings.Split(summary.Prompt(), "\n")
	r.list("first lines", lines[:3], "[Queue overflow] Dropped 3 messages due to cap.", "Summary:", "- one two")
	cut := strings.TrimPrefix(lines[3], "- ")
	r.expect(utf8.ValidString(cut) && strings.HasPrefix(cut, "語語") && utf8.RuneCountInString(cut) <= 160, "long line: %q", cut)
	r.expect(len(lines) == 5 && strings.Contains(lines[4], "Ana"), "last lines: %q", lines[4:])
	r.equal("whole text", summary.Messages[1].Text, long)
	summary.fail(errTool)
	r.are(redisq.Failed, "b", "c", "d")
}

func TestEachCompatibleGroupAndOwnerGetsItsOwnSummaryOldestFirst(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	full := []option{as(modes.Followup), capped(1, modes.DropSummarize)}
	r.send("b", append(full, thread("2"))...)
	r.send("c", full...)
	r.send("d", append(full, by("ana"))...)
	r.send("e", append(full, thread("2"))...)
	r.sendAll([]string{"f", "g"}, full...)
	a.finish()
	r.next("b", "e").finish()
	r.next("c", "f").finish()
	r.drain("d", "g")
}

func TestCancellingAFoldedMessageTakesItOutOfTheSummary(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(1, modes.DropSummarize, "b", "c", "d", "e")
	r.abort("c")
	r.are(redisq.Cancelled, "c")
	a.finish()
	r.equal("prompt", r.next("b", "d").Prompt(), "[Queue overflow] Dropped 2 messages due to cap.\nSummary:\n- b\n- d")
}

func TestASummaryWhoseMessagesWereAllCancelledNeverRuns(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(1, modes.DropSummarize, "b", "c")
	r.abort("b")
	a.finish()
	r.drain("c")
}

func TestBeyondAHundredFoldedMessagesTheOldestIsDropped(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	ids := numbered("m", 102)
	r.overflow(1, modes.DropSummarize, ids...)
	r.are(redisq.Dropped, "m0")
	a.finish()
	summary := r.next(ids[1:101]...)
	r.expect(strings.HasPrefix(summary.Prompt(), "[Queue overflow] Dropped 100 messages"), "prompt: %.60q", summary.Prompt())
	summary.finish()
	r.are(redisq.Dropped, "m0")
	r.drain("m101")
}

func TestAPendingSummaryRunsOnceAfterThePolicyChanges(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.command("/queue followup cap:1")
	r.sendAll([]string{"b", "c"})
	r.command("/queue drop:old")
	r.send("d")
	r.are(redisq.Dropped, "c")
	a.finish()
	r.drain("b", "d")
}

func TestTheCapAppliesOnArrivalOnlyAndEvictsAtMostOne(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(5, modes.DropOld, "b", "c", "d", "e")
	r.command("/queue followup cap:1 drop:old")
	r.are(redisq.Waiting, "b", "c", "d", "e")
	r.send("f")
	r.are(redisq.Dropped, "b")
	a.finish()
	r.drain("c", "d", "e", "f")
}

func TestUpToCapSteersOnOfferDoNotCount(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c", "d", "e"}, capped(2, modes.DropNew))
	r.refused(redisq.ErrQueueFull, "f", capped(2, modes.DropNew))
	a.take("b", "c", "d", "e")
	r.overflow(2, modes.DropNew, "g", "h")
}

func TestSteersCountWhileTheRunRefusesThem(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.ok(a.AcceptSteering(r.ctx, false))
	r.sendAll([]string{"b", "c"}, capped(2, modes.DropNew))
	r.refused(redisq.ErrQueueFull, "d", capped(2, modes.DropNew))
}

func TestASteerThatDoesNotCountEvictsNothing(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", thread("other"))
	r.send("c", capped(1, modes.DropOld))
	a.take("c")
	r.are(redisq.Waiting, "b")
}

func TestARunBetweenAttemptsIsNotEvicted(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.pause("main")
	a.retry()
	r.overflow(1, modes.DropOld, "b", "c")
	r.are(redisq.Dropped, "b")
	r.resume("main")
	r.drain("a", "c")
}

func TestSurvivorsOfACancellationOrEvictionRunInOrder(t *testing.T) {
	for i, position := range map[int]string{0: "head", 2: "middle", 4: "tail"} {
		t.Run(position+" cancelled", func(t *testing.T) {
			r := newRig(t)
			a, ids := r.busy(), numbered("m", 5)
			r.overflow(5, modes.DropOld, ids...)
			r.abort(ids[i])
			a.finish()
			r.drain(slices.Delete(ids, i, i+1)...)
		})
		t.Run(position+" evicted", func(t *testing.T) {
			r := newRig(t)
			a, ids := r.busy(), numbered("m", 5)
			// Steers on offer are spared, so the first message after them goes.
			r.sendAll(ids[:i])
			r.overflow(5, modes.DropOld, ids[i:]...)
			extra := numbered("x", i+1)
			r.overflow(5, modes.DropOld, extra...)
			r.are(redisq.Dropped, ids[i])
			a.finish()
			r.drain(append(slices.Delete(ids, i, i+1), extra...)...)
		})
	}
}
