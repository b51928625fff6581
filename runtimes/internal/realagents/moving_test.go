//go:build agents

package realagents

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/redisq"
	shared "github.com/laneq/laneq/runtimes/internal/agent"
)

func TestTheNextTurnRunsOnAnotherWorkerWithTheHistory(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		first := r.worker(a.withShell)
		r.send("こんにちは")
		r.call("こんにちは").UseTools(a.shell("echo from-the-first"))
		r.call("こんにちは").Answer("first answer")
		r.ends("こんにちは", redisq.Completed)
		first.Term()
		first.Wait()
		if err := os.RemoveAll(first.workspace); err != nil {
			t.Fatal(err)
		}

		second := r.worker(a.withShell)
		r.send("B")
		call := r.call("こんにちは", "B")
		if !slices.Contains(call.Texts("assistant"), "first answer") || !strings.Contains(strings.Join(call.Texts("tool"), ""), "from-the-first") {
			t.Errorf("history: %q", call.Transcript())
		}
		call.UseTools(a.shell("pwd"))
		call = r.call("こんにちは", "B")
		if result := string(call.Last().Content); !strings.Contains(result, second.workspace) {
			t.Errorf("the tool did not run in this worker's workspace: %s", result)
		}
		call.Answer("b")
		r.ends("B", redisq.Completed)
	})
}

func TestAKilledWorkersTurnCompletesElsewhereWithEachMessageOnce(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		doomed := r.worker(a.withShell)
		r.send("earlier")
		r.call("earlier").Answer("earlier answer")
		r.ends("earlier", redisq.Completed)
		r.send("A")
		call := r.call("earlier", "A")
		r.send("recorded")
		doomed.forwarded("recorded")
		call.Answer("a")
		tool := r.runTool(r.call("earlier", "A", "recorded"))
		doomed.WaitForLog(`conversation saved.*messages=2`)
		r.send("accepted")
		doomed.forwarded("accepted")

		if processesIn(doomed.workspace) == 0 {
			t.Fatal("the agent's processes cannot be seen")
		}
		doomed.Kill()
		r.eventually("the agent and its tool are gone", func() bool { return tool.gone() && processesIn(doomed.workspace) == 0 })

		r.worker(a.withShell)
		call = r.call("earlier", "A", "recorded", shared.CutOff, "accepted")
		if !slices.Contains(call.Texts("assistant"), "earlier answer") {
			t.Errorf("history: %q", call.Transcript())
		}
		call.Answer("recovered")
		for _, id := range []string{"A", "recorded", "accepted"} {
			if status := r.ends(id, redisq.Completed); status.Attempt != 2 || !slices.Equal(status.Reply.Segments, []string{"a", "recovered"}) {
				t.Errorf("%+v, reply %+v", status, status.Reply)
			}
		}
	})
}

func TestAWorkerThatShutsDownHandsOverWithoutRepeatingThePrompt(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		leaving := r.worker()
		r.send("A")
		r.call("A")
		leaving.Term()
		leaving.Wait()
		r.worker()
		r.call("A", shared.Nudge).Answer("a")
		r.ends("A", redisq.Completed)
	})
}
