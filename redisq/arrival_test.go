package redisq_test

import (
	"testing"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

var everyMode = []modes.Mode{modes.Steer, modes.Queue, modes.SteerBacklog, modes.Followup, modes.Collect, modes.Interrupt}

func TestAnIdleArrivalRunsAloneAndWithoutDebounce(t *testing.T) {
	for _, mode := range everyMode {
		t.Run(string(mode), func(t *testing.T) {
			r := newRig(t)
			r.send("a", as(mode), debounce(forever))
			r.send("b", as(modes.Collect), debounce(forever))
			r.work()
			a := r.next("a")
			r.equal("turn", []any{a.Kind, a.Prompt()}, []any{redisq.TurnMessage, "a"})
			a.finish()
			r.are(redisq.Completed, "a")
		})
	}
}

func TestAnIdleArrivalIsNeitherCountedNorEvictedByTheCap(t *testing.T) {
	r := newRig(t)
	r.send("a", capped(1, modes.DropOld))
	r.send("b", capped(1, modes.DropNew))
	r.send("c", capped(1, modes.DropOld))
	r.are(redisq.Dropped, "b")
	r.work()
	r.drain("a", "c")
}

func TestEveryAcceptedMessageEmitsQueuedAtOnce(t *testing.T) {
	r := newRig(t)
	for i, mode := range everyMode {
		r.send(string(mode), as(mode), debounce(forever))
		queued := r.events(chat, redisq.EventQueued)
		r.equal("queued events", len(queued), i+1)
		r.list("ids", queued[i].MessageIDs, string(mode))
	}
}

func TestAHeartbeatIsRefusedUnlessTheSessionIsIdle(t *testing.T) {
	r := newRig(t)
	ifIdle := func(m *redisq.Message) { m.IfIdle = true }
	r.send("a", ifIdle)
	r.refused(redisq.ErrBusy, "beat", ifIdle)
	r.work()
	a := r.next("a")
	r.refused(redisq.ErrBusy, "beat", ifIdle, as(modes.Interrupt))
	a.goesOn()
	a.fail(redisq.Postpone(errTool, forever))
	r.refused(redisq.ErrBusy, "beat", ifIdle)
	r.abort("a")
	r.start("beat", ifIdle)
}

func TestAMessageKeepsTheModeItArrivedWith(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.command("/queue followup")
	r.sendAll([]string{"b", "c"})
	r.command("/queue steer")
	a.take()
	r.command("/queue collect")
	r.equal("mode", r.status("b").Mode, modes.Followup)
	a.finish()
	r.drain("b", "c")
}

func TestAFollowupGetsALaterTurnOfItsOwn(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c"}, as(modes.Followup))
	a.take()
	a.goesOn()
	a.finish()
	r.drain("b", "c")
}
