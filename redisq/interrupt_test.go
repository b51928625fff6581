package redisq_test

import (
	"testing"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestAnInterruptAbortsTheRunAndGoesNextWithoutDebounce(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.Followup))
	r.send("c", as(modes.Steer))
	r.send("now", as(modes.Interrupt), debounce(forever))
	a.cancelled(redisq.ErrInterrupted)
	r.stillWaiting("now")
	a.stops(redisq.ErrInterrupted)
	r.are(redisq.Aborted, "a")
	r.drain("now", "b", "c")
}

func TestOfThreeInterruptsOnlyTheLastCompletes(t *testing.T) {
	r := newRig(t)
	r.work()
	a := r.busy(as(modes.Interrupt))
	r.elsewhere().send("b", as(modes.Interrupt))
	a.cancelled(redisq.ErrInterrupted)
	r.elsewhere().send("c", as(modes.Interrupt))
	r.are(redisq.Superseded, "b")
	r.stillWaiting("c")
	a.finish()
	r.are(redisq.Aborted, "a")
	r.drain("c")
}

func TestAnInterruptSupersedesAFirstMessageWaitingForItsSlot(t *testing.T) {
	r := newRig(t)
	r.sendAll([]string{"a", "b"}, as(modes.Followup))
	r.send("now", as(modes.Interrupt))
	r.are(redisq.Superseded, "a")
	r.work()
	r.drain("now", "b")
}

func TestAnInterruptDoesNotWaitForAnotherMessagesWindow(t *testing.T) {
	r := newRig(t)
	r.held()
	r.start("now", as(modes.Interrupt)).finish()
	r.stillWaiting("b")
}

func TestAnInterruptGoesAheadOfASummary(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(1, modes.DropSummarize, "b", "c")
	r.send("now", as(modes.Interrupt))
	a.stops(redisq.ErrInterrupted)
	r.drain("now", "b", "c")
}

func TestTheCapNeverRefusesOrEvictsAnInterrupt(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.overflow(1, modes.DropNew, "b")
	r.send("now", as(modes.Interrupt), capped(1, modes.DropNew))
	r.overflow(1, modes.DropOld, "c", "d")
	r.are(redisq.Dropped, "b", "c")
	a.stops(redisq.ErrInterrupted)
	r.drain("now", "d")
}

func TestAnInterruptAgainstSomeoneElsesRunIsAFollowup(t *testing.T) {
	r := newRig(t)
	a := r.busy(by("owner"))
	r.send("b", by("owner"), as(modes.Followup))
	r.send("c", by("guest"), saying("/queue interrupt x"))
	r.send("d", as(modes.Interrupt))
	a.goesOn()
	a.finish()
	r.are(redisq.Completed, "a")
	r.drain("b", "c", "d")
}

func TestAnInterruptSupersedesOnlyWhatItsOwnerMayCancel(t *testing.T) {
	r := newRig(t)
	r.send("a", by("ana"))
	r.send("b", by("bo"), as(modes.Interrupt))
	r.send("c", by("cy"), as(modes.Interrupt))
	r.send("d", by("bo"), as(modes.Interrupt))
	r.are(redisq.Superseded, "b")
	r.work()
	r.drain("a", "c", "d")
}

func TestAnInterruptEndsARunBetweenAttempts(t *testing.T) {
	r := newRig(t)
	r.busy().fail(redisq.Postpone(errTool, forever))
	r.send("now", as(modes.Interrupt))
	r.are(redisq.Aborted, "a")
	r.drain("now")
}

func TestASteerHandedBackByAnInterruptedRunSurvives(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b")
	a.take("b")
	r.send("now", as(modes.Interrupt))
	a.HandBack("b")
	a.stops(redisq.ErrInterrupted)
	r.drain("now", "b")
}
