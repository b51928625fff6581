//go:build agents

package realagents

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestSteersDuringAToolCallReachTheNextModelCall(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker(a.withShell)
		r.send("A")
		tool := r.runTool(r.call("A"))
		for _, steer := range []string{"B", "C"} {
			r.send(steer)
			w.forwarded(steer)
		}
		tool.release()
		call := r.call("A", "B", "C")
		if results := call.Texts("tool"); len(results) != 1 || !strings.Contains(results[0], "tool-done") {
			t.Errorf("the tool was cut off: %q", results)
		}
		call.Answer("all three")
		first, last := r.ends("A", redisq.Completed), r.ends("C", redisq.Completed)
		if first.RunID != last.RunID || last.Reply.Text != "all three" {
			t.Errorf("A: %+v, C: %+v, reply %+v", first, last, last.Reply)
		}
	})
}

func TestASteerDoesNotCutTheAnswerThatIsStreaming(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker()
		r.send("A")
		call := r.call("A")
		call.Write("Hel")
		r.send("B")
		w.forwarded("B")
		call.Answer("lo")
		r.call("A", "B").Answer("again")
		if reply := r.ends("B", redisq.Completed).Reply; !slices.Equal(reply.Segments, []string{"Hello", "again"}) {
			t.Errorf("reply %+v", reply)
		}
	})
}

func TestQueueModeEntersOneMessagePerBoundary(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker()
		r.send("A")
		call := r.call("A")
		r.sendAs(modes.Queue, "B")
		r.sendAs(modes.Queue, "C")
		w.forwarded("B")
		call.Answer("a")
		call = r.call("A", "B")
		w.forwarded("C")
		call.Answer("b")
		r.call("A", "B", "C").Answer("c")
		if r.ends("A", redisq.Completed).RunID != r.ends("C", redisq.Completed).RunID {
			t.Error("C had a run of its own")
		}
	})
}

// Each steer races the answer that would end the turn. Whether it enters that run or starts the
// next, the following model call must hold every message so far, once and in order.
func TestSteersRacedAgainstTheEndOfATurnAreNeitherLostNorDoubled(t *testing.T) {
	const steers = 100
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker()
		sent := []string{"m0"}
		r.send("m0")
		call := r.call(sent...)
		var delay time.Duration // of the steer after the answer
		var entered, handedBack int
		for i := 1; i <= steers; i++ {
			answered := call
			time.AfterFunc(-delay, func() { answered.Answer("ok") })
			time.Sleep(delay)
			sent = append(sent, fmt.Sprint("m", i))
			r.send(sent[i])
			call = r.call(sent...)

			// Aim the next steer at the other side of the turn's end, wherever that is on this machine.
			step := 2*time.Millisecond + delay.Abs()/4
			if before, _ := r.queue.Lookup(t.Context(), session, sent[i-1]); !before.State.Final() {
				entered++
				delay += step
				continue
			}
			delay -= step
			if strings.Contains(w.Log(), "ids=["+sent[i]+"]") {
				handedBack++
			}
		}
		call.Answer("ok")
		for _, id := range sent {
			r.ends(id, redisq.Completed)
		}
		t.Logf("%d entered the running turn, %d were forwarded and handed back, %d came after it", entered, handedBack, steers-entered-handedBack)
		if entered == 0 || handedBack == 0 {
			t.Error("the steers all fell on one side of the turn's end")
		}
	})
}
