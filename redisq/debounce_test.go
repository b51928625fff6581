package redisq_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// held leaves "b" waiting behind a finished run, for an hour.
func (r *rig) held() {
	a := r.busy()
	r.send("b", as(modes.Followup), debounce(forever))
	a.finish()
	r.equal("phase", r.session(chat).Phase, redisq.PhaseDebounce)
}

// startedAfter is how long after the arrival of a message the latest run
// started, by Redis's clock.
func (r *rig) startedAfter(id string) time.Duration {
	return r.session(chat).Run.Started.Sub(r.status(id).Accepted)
}

func TestTheNextTurnWaitsForHalfASecondOfQuietByDefault(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) { c.Policy = modes.Policy{} })
	a := r.busy()
	r.sendAll([]string{"b", "c"}, as(modes.Collect))
	a.finish()
	r.next("b", "c")
	r.expect(r.startedAfter("c") >= 500*time.Millisecond, "started after only %v", r.startedAfter("c"))
}

func TestAnAcceptedMessageRestartsTheNextTurnsWindow(t *testing.T) {
	r := newRig(t)
	r.held()
	r.stillWaiting("b")
	r.send("c", as(modes.Followup), debounce(0), thread("other"))
	r.equal("window", r.session(chat).Due.Sub(r.status("c").Accepted), forever)
	r.stillWaiting("b", "c")
}

func TestDuplicatesRefusalsAndCommandsDoNotRestartTheWindow(t *testing.T) {
	r := newRig(t)
	r.held()
	due := r.session(chat).Due
	r.until("the clock moves", func() bool { return r.session(chat).Now.After(r.status("b").Accepted) })
	r.send("b")
	r.refused(redisq.ErrQueueFull, "c", capped(1, modes.DropNew))
	r.refused(redisq.ErrBusy, "d", func(m *redisq.Message) { m.IfIdle = true })
	r.command("/queue")
	r.command("/queue cap:3")
	r.equal("due", r.session(chat).Due, due)
}

func TestCancellingTheNextTurnPutsItsSuccessorsWindowInForce(t *testing.T) {
	r := newRig(t)
	r.held()
	r.send("c", as(modes.Followup))
	r.abort("b")
	r.drain("c")
}

func TestSteadyTrafficHoldsATurnForAtMostTenWindows(t *testing.T) {
	const window = 100 * time.Millisecond
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.Followup), debounce(window))
	arrival := r.status("b").Accepted
	a.finish()
	for i := 0; r.status("b").State == redisq.Waiting; i++ {
		r.send(fmt.Sprint(i), as(modes.Followup), debounce(window), capped(1000, ""))
		if s := r.session(chat); s.Phase == redisq.PhaseDebounce {
			r.equal("hold", s.Due.Sub(arrival), min(s.LastMessage.Sub(arrival)+window, 10*window))
		}
		time.Sleep(window / 5)
	}
	r.next("b")
}
