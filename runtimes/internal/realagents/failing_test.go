//go:build agents

package realagents

import (
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/redisq"
	shared "github.com/laneq/laneq/runtimes/internal/agent"
)

func TestAFailedRunHasAStableReasonAndTheLogHasTheProvidersWords(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker()
		for _, c := range []struct {
			reason  string
			respond func(*modeltest.Call)
		}{
			{"refused", func(call *modeltest.Call) { call.Fail(400, "no such model") }},
			{"unauthorized", func(call *modeltest.Call) { call.Fail(401, "who are you") }},
			{"unavailable", func(call *modeltest.Call) { call.Fail(503, "back soon") }},
			{"unavailable", func(call *modeltest.Call) { call.Cut() }},
			{"content_filter", func(call *modeltest.Call) { call.Finish("content_filter") }},
			{"output_limit", func(call *modeltest.Call) { call.Finish("length") }},
			{"empty_reply", func(call *modeltest.Call) { call.Answer("\n\n") }},
		} {
			if status := r.play("A", c.respond); status.State != redisq.Failed || status.Reason != c.reason {
				t.Errorf("got %s (%s), want %s", status.State, status.Reason, c.reason)
			}
			r.answered("B", agreeable)
		}
		w.WaitForLog(`the attempt failed.*reason=refused.*no such model`)
	})
}

func TestAnAnswerThatWasCutSaysSo(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker()
		status := r.play("A", func(call *modeltest.Call) {
			call.Write("half o")
			call.Finish("length")
		})
		if status.State != redisq.Completed || status.Reply.Text != "half o\n\n[The answer was cut off at the model's length limit.]" {
			t.Errorf("%+v, reply %+v", status, status.Reply)
		}
	})
}

func TestTextThatBrokeOffIsTakenBackAndWholeAnswersStay(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker()
		r.send("A")
		call := r.call("A")
		r.send("B")
		w.forwarded("B")
		call.Answer("a")
		call = r.call("A", "B")
		call.Write("broken o")
		call.Cut()

		// The agent's own retry may reach the model before the interrupt reaches the agent.
		for call = r.model.Next(); call.Last().Content != shared.Nudge; {
			call = r.model.Next()
		}
		call.Answer("b")
		if status := r.ends("B", redisq.Completed); status.Attempt != 2 || !slices.Equal(status.Reply.Segments, []string{"a", "b"}) {
			t.Errorf("%+v, reply %+v", status, status.Reply)
		}
	})
}

func TestARateLimitHoldsTheLaneAndTheTurnGoesOn(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker()
		r.send("A")
		r.refuseUntilHeld(func(call *modeltest.Call) { call.Fail(429, "slow down") })
		if _, err := r.queue.UpdateLane(t.Context(), "main", redisq.LaneUpdate{Reset: true}); err != nil {
			t.Fatal(err)
		}
		r.call("A", shared.Nudge).Answer("a")
		r.ends("A", redisq.Completed)
	})
}

func TestTheLaneIsHeldForTheRetryAfterThatPiGot(t *testing.T) {
	r := newRig(t, pi)
	r.worker()
	r.send("A")
	held := r.refuseUntilHeld(func(call *modeltest.Call) { call.Fail(429, "slow down", "Retry-After", "600") })
	if held < 9*time.Minute || held > 10*time.Minute {
		t.Errorf("held for %v", held)
	}
}

// refuseUntilHeld outlasts the agent's own retries, and returns for how long the lane is held.
func (r *rig) refuseUntilHeld(refuse func(*modeltest.Call)) (held time.Duration) {
	r.Helper()
	r.eventually("the lane is held", func() bool {
		select {
		case call := <-r.model.Calls():
			refuse(call)
		default:
		}
		lane, err := r.queue.Lane(r.Context(), "main")
		held = lane.HeldFor
		return err == nil && held > 0
	})
	return held
}
