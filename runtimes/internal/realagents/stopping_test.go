//go:build agents

package realagents

import (
	"strings"
	"testing"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestAnInterruptEndsTheToolAndAnUnrecordedSteerRunsLater(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker(a.withShell)
		r.send("A")
		tool := r.runTool(r.call("A"))
		r.send("B")
		w.forwarded("B")
		r.sendAs(modes.Interrupt, "C")
		r.ends("A", redisq.Aborted)
		if !tool.gone() {
			t.Error("the tool outlived its run")
		}
		// B is offered to C's run, so it may come with C or after it.
		call := r.model.Next()
		if len(usersTexts(call)) == 2 {
			call.Answer("c")
			call = r.model.Next()
		}
		if got := strings.Join(usersTexts(call), " "); got != "A C B" {
			t.Fatalf("the model saw %s", got)
		}
		call.Answer("b")
		r.ends("C", redisq.Completed)
		r.ends("B", redisq.Completed)
	})
}

func TestAnAbortEndsTheShellCommandAndTheSessionGoesOn(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker(a.withShell)
		r.send("A")
		tool := r.runTool(r.call("A"))
		if _, err := r.queue.Abort(t.Context(), redisq.AbortRequest{Session: session}); err != nil {
			t.Fatal(err)
		}
		r.ends("A", redisq.Aborted)
		if left := processesIn(w.workspace); !tool.gone() || left > 0 {
			t.Errorf("tool gone: %t; processes left: %d", tool.gone(), left)
		}
		r.send("B")
		r.call("A", "B").Answer("b")
		r.ends("B", redisq.Completed)
	})
}

func TestAStalledTurnIsInterruptedAndFreesItsSession(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker(object{"stallTimeout": "8s"})
		r.send("A")
		silent := r.call("A")
		r.sendAs(modes.Followup, "B")
		if status := r.ends("A", redisq.TimedOut); status.Reason != "stalled" {
			t.Errorf("reason %q", status.Reason)
		}
		<-silent.Gone()
		r.call("A", "B").Answer("b")
		r.ends("B", redisq.Completed)
	})
}
