package redisq_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestABoundaryTakesEverySteerInOrder(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.elsewhere().sendAll([]string{"b", "c", "d"}, debounce(forever))
	receive(r, "the steering signal", a.Steering())
	a.goesOn()
	r.are(redisq.Waiting, "b", "c", "d")
	a.take("b", "c", "d")
	r.are(redisq.Running, "b", "c", "d")
	a.take()
	a.finish()
	r.equal("run of a steer", r.ends(redisq.Completed, "d").RunID, a.ID)
	r.idle()
}

func TestASteerAcknowledgedBeforeABoundaryIsInThatTake(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	for _, id := range numbered("s", 30) {
		r.send(id)
		a.take(id)
	}
}

func TestQueueModeSteersOneMessagePerBoundary(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c", "d"}, as(modes.Queue))
	a.take("b")
	a.take("c")
	a.take("d")
	a.take()
}

func TestSteersThatARunNeverTookRunLaterOnceAndInOrder(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c", "d"}, as(modes.Queue))
	a.take("b")
	a.finish()
	r.are(redisq.Completed, "a", "b")
	r.drain("c", "d")
}

func TestALeftoverSteerIsOfferedToTheNextRun(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c"})
	a.finish()
	b := r.next("b")
	receive(r, "the steering signal", b.Steering())
	b.take("c")
}

func TestHandedBackSteersWaitAgainInOrderWithTheirMode(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c", "d"})
	a.take("b", "c", "d")
	r.send("e", as(modes.Followup))
	a.HandBack("d", "b")
	r.pause("main")
	a.finish()
	r.are(redisq.Completed, "a", "c")
	r.are(redisq.Waiting, "b", "d", "e")
	r.resume("main")
	b := r.next("b")
	b.take("d")
	b.finish()
	r.drain("e")
}

func TestATakenSteerSharesTheRunsFinalState(t *testing.T) {
	for state, end := range map[redisq.State]func(*rig, *turn){
		redisq.Completed: func(_ *rig, a *turn) { a.finish() },
		redisq.Failed:    func(_ *rig, a *turn) { a.fail(errTool) },
		redisq.Aborted:   func(r *rig, a *turn) { r.abort("a"); a.stops(redisq.ErrAborted) },
	} {
		t.Run(string(state), func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("b")
			a.take("b")
			end(r, a)
			r.are(state, "a", "b")
			r.idle()
		})
	}
}

func TestABacklogSteerAlsoGetsATurnThatDecidesItsState(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.SteerBacklog))
	a.take("b")
	a.take()
	a.fail(errTool)
	r.drain("b")
}

func TestAKeptBacklogCopyIsNotOfferedAgainAndBlocksNoSteer(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c"}, as(modes.SteerBacklog))
	a.take("b", "c")
	r.send("d")
	a.take("d")
	a.finish()
	b := r.next("b")
	r.send("e")
	b.take("e")
	b.finish()
	r.drain("c")
}

func TestARunCanRefuseSteeringAndChangeItsMind(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.ok(a.AcceptSteering(r.ctx, false))
	r.expect(!r.session(chat).Run.AcceptsSteering, "the run is listed as accepting steering")
	r.send("b")
	a.take()
	r.ok(a.AcceptSteering(r.ctx, true))
	receive(r, "the steering signal", a.Steering())
	a.take("b")
}

func TestOnlyCompatibleMessagesAreOffered(t *testing.T) {
	for field, differ := range incompatibilities {
		t.Run(field, func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("b", differ)
			r.send("c", differ, saying("/steer c"))
			a.take()
			a.finish()
			r.drain("b", "c")
		})
	}
}

func TestRouteFieldsAreComparedExactly(t *testing.T) {
	r := newRig(t)
	routed := func(route redisq.Route) option { return func(m *redisq.Message) { m.Route = route } }
	a := r.busy(routed(redisq.Route{To: "a", Thread: "1"}))
	for i, route := range []redisq.Route{{To: "A", Thread: "1"}, {To: "a", Thread: "01"}, {To: "a1"}, {Account: "a", To: "1"}} {
		r.send(fmt.Sprint(i), routed(route))
	}
	a.take()
}

func TestAnyoneMaySteerAndTheRunKeepsItsOwner(t *testing.T) {
	r := newRig(t)
	a := r.busy(from("Ana"), by("ana"))
	r.send("b", from("Bo"), by("bo"))
	steer := a.take("b")[0]
	r.equal("owner of the run", r.session(chat).Run.Owner, "ana")
	r.expect(strings.Contains(a.Inputs()[0].Text, "Ana"), "the prompt hides its sender: %+v", a.Inputs())
	r.expect(strings.Contains(steer.Input().Text, "Bo"), "the steer hides its sender: %+v", steer.Input())
}

func TestASteerPassesAMessageThatCouldNotSteer(t *testing.T) {
	for _, mode := range []modes.Mode{modes.Followup, modes.Collect} {
		t.Run(string(mode), func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("b", as(mode))
			r.send("c")
			a.take("c")
			a.finish()
			r.drain("b")
		})
	}
}

func TestASteerDoesNotOvertakeAnEarlierSteerOfItsRoute(t *testing.T) {
	for name, earlier := range map[string]option{"other lane": on("other"), "other tenant": tenant("other"), "other scope": scope("guest")} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("b", earlier)
			r.send("c")
			a.take()
			r.stillWaiting("b", "c")
			select {
			case <-a.Steering(): // from the arrival of c
			default:
			}
			r.abort("b")
			receive(r, "the steering signal", a.Steering())
			a.take("c")
		})
	}
}

func TestASteerPassesMessagesOfOtherRoutes(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", thread("other"))
	r.send("c")
	a.take("c")
}

func TestAnExplicitSteerOvertakesInAnyMode(t *testing.T) {
	r := newRig(t)
	r.command("/queue followup")
	a := r.busy()
	r.send("b")
	r.send("c", saying("/steer turn left"))
	r.send("d", saying("/tell and stop"), as(modes.Interrupt))
	steers := a.take("c", "d")
	r.list("texts", []string{steers[0].Text, steers[1].Text}, "turn left", "and stop")
	a.finish()
	r.drain("b")
}

func TestAnExplicitSteerThatCannotSteerIsAFollowup(t *testing.T) {
	r := newRig(t)
	a := r.busy(saying("/steer go"), debounce(forever))
	r.equal("prompt when idle", a.Prompt(), "go")
	r.ok(a.AcceptSteering(r.ctx, false))
	r.send("b", as(modes.Followup))
	r.equal("mode", r.send("c", saying("/steer c")).Mode, modes.Followup)
	a.finish()
	b := r.next("b")
	b.take()
	b.finish()
	r.drain("c")
}

func TestAnExplicitSteerThatStartsATurnIsNotAlsoItsSteer(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", saying("/steer b"))
	a.finish()
	r.next("b").take()
}

func TestSettledSteeringWaitsOutTheWindowAndTakesOneBatch(t *testing.T) {
	const window = 200 * time.Millisecond
	r := newRig(t)
	a := r.busy()
	r.command("/queue debounce:200ms")
	r.send("b")
	before := time.Now()
	r.send("c")
	steers, err := a.TakeSettledSteering(r.ctx)
	r.ok(err)
	r.list("batch", idsOf(steers), "b", "c")
	r.expect(time.Since(before) >= window-time.Millisecond, "taken after only %v", time.Since(before))
}

func TestAStoppingRunTakesNoSteer(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.abort("a")
	r.send("b")
	steers, _ := a.TakeSteering(r.ctx)
	r.list("steers taken", idsOf(steers))
	a.stops(redisq.ErrAborted)
	r.drain("b")
}

func TestARunIsToldWhenTheCapDropsWhatBlockedASteer(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("blocker", scope("guest"))
	r.send("steer")
	receive(r, "the signal of the steer's arrival", a.Steering())
	a.take()
	r.send("later", as(modes.Followup), capped(2, modes.DropOld))
	r.are(redisq.Dropped, "blocker")
	receive(r, "the steering signal", a.Steering())
	a.take("steer")
}
