//go:build agents

package realagents

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/redisq"
)

func TestMessagesWaitForAReviewOrACompaction(t *testing.T) {
	for kind, reply := range map[string]string{"review": "what the model wrote", "compact": "The conversation has been compacted."} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t, codex)
			first := r.worker()
			r.send("A")
			r.call("A").Answer("first answer")
			r.ends("A", redisq.Completed)

			r.sendMessage(redisq.Message{ID: kind, Text: "look closely", Data: json.RawMessage(`{"codex": "` + kind + `"}`)})
			call := r.model.Next()
			if kind == "review" && call.Last().Content != "look closely" {
				t.Errorf("the review's instructions: %q", call.Last().Content)
			}
			r.send("B")
			if state, err := r.queue.Session(t.Context(), session); err != nil || state.Run.AcceptsSteering || state.WaitingCount != 1 {
				t.Errorf("during the turn: %+v, %+v, %v", state, state.Run, err)
			}
			call.Answer("what the model wrote")
			special := r.ends(kind, redisq.Completed)
			if special.Reply.Text != reply {
				t.Errorf("reply %q", special.Reply.Text)
			}

			call = r.model.Next()
			if call.Last().Content != "B" || !strings.Contains(strings.Join(call.Transcript(), ""), "what the model wrote") {
				t.Errorf("the next turn saw %q", call.Texts("user"))
			}
			if kept := slices.Contains(call.Texts("assistant"), "first answer"); kept != (kind == "review") {
				t.Errorf("the first answer is in the history: %t", kept)
			}
			call.Answer("b")
			if r.ends("B", redisq.Completed).RunID == special.RunID || strings.Contains(first.Log(), "steers forwarded") {
				t.Error("B was steered")
			}
		})
	}
}

func TestAnAbortEndsAReviewOrACompaction(t *testing.T) {
	for _, kind := range []string{"review", "compact"} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t, codex)
			r.worker()
			r.sendMessage(redisq.Message{ID: kind, Data: json.RawMessage(`{"codex": "` + kind + `"}`)})
			call := r.model.Next()
			if _, err := r.queue.Abort(t.Context(), redisq.AbortRequest{Session: session}); err != nil {
				t.Fatal(err)
			}
			r.ends(kind, redisq.Aborted)
			<-call.Gone()
			r.send("B")
			r.model.Next().Answer("b")
			r.ends("B", redisq.Completed)
		})
	}
}
