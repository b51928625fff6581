//go:build agents

package realagents

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/redisq"
)

// play sends a text, and gives every model call to the script until the message has ended.
func (r *rig) play(text string, script func(*modeltest.Call)) redisq.Status {
	r.Helper()
	id := rand.Text()
	r.sendMessage(redisq.Message{ID: id, Text: text})
	defer r.respondToAll(script)()
	ctx, cancel := context.WithTimeout(r.Context(), 3*patience)
	defer cancel()
	status, err := r.queue.Wait(ctx, session, id)
	if err != nil {
		r.Fatalf("%.40q did not end: %v", text, err)
	}
	return status
}

// answered plays a text that must complete, and returns what the model was last shown.
func (r *rig) answered(text string, script func(*modeltest.Call)) (shown string) {
	r.Helper()
	status := r.play(text, func(call *modeltest.Call) {
		shown = transcript(call)
		script(call)
	})
	if status.State != redisq.Completed {
		r.Fatalf("%.40q is %s (%s)", text, status.State, status.Reason)
	}
	return shown
}

func transcript(call *modeltest.Call) string { return strings.Join(call.Transcript(), "\n") }

func agreeable(call *modeltest.Call) { call.Answer("very well") }

// refusing is a server that fails every request with the word in it.
func refusing(word string, status int, message string) func(*modeltest.Call) {
	return func(call *modeltest.Call) {
		if strings.Contains(transcript(call), word) {
			call.Fail(status, message)
			return
		}
		agreeable(call)
	}
}

func (r *rig) wantIn(shown string, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			r.Errorf("the model was not shown %q, but: %s", text, shown[max(0, len(shown)-2000):])
		}
	}
}

func (r *rig) stopBeforeItsAnswer(text string) {
	r.Helper()
	r.send(text)
	r.model.Next()
	if _, err := r.queue.Abort(r.Context(), redisq.AbortRequest{Session: session}); err != nil {
		r.Fatal(err)
	}
	r.ends(text, redisq.Aborted)
}

func TestAMessageThatTheFilterRefusesDoesNotFailTheNext(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker()
		filter := refusing("taboo", 400, "Rejected under the content management policy")
		r.answered("my name is Ana", filter)
		if status := r.play("taboo", filter); status.Reason != "content_filter" || status.Attempt != 1 {
			t.Errorf("%+v", status)
		}
		r.wantIn(r.answered("second", filter), "user: my name is Ana", "assistant: very well", "user: second")

		r.stopBeforeItsAnswer("taboo, but stopped")
		r.wantIn(r.answered("third", refusing("taboo", 400, "nein")), "user: my name is Ana", "user: second", "user: third")
	})
}

func TestARefusedToolResultIsLeftOutAndTheModelKnowsThatTheToolRan(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker(a.withShell)
		r.answered("my name is Ana", agreeable)
		tool, server := a.shell(`echo ran >>runs; echo ta''boo`), refusing("taboo", 400, "nein")
		shown := r.answered("do it", func(call *modeltest.Call) {
			if call.Last().Content == "do it" {
				call.UseTools(tool)
				return
			}
			server(call)
		})
		r.wantIn(shown, "user: my name is Ana", tool.Name, "may have taken effect", "do it")
		if runs, _ := os.ReadFile(filepath.Join(w.workspace, "runs")); string(runs) != "ran\n" {
			t.Errorf("the tool wrote %q", runs)
		}
	})
}

func TestAContextThatOverflowsInUnknownWordsKeepsTheLatestMessages(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker()
		small := func(call *modeltest.Call) {
			if len(strings.Join(usersTexts(call), "")) > 30_000 {
				call.Fail(400, "zu lang")
				return
			}
			agreeable(call)
		}
		r.answered(noise(21_000), small)
		r.answered("my name is Ana", small)
		r.wantIn(r.answered(noise(3000), small), "my name is Ana")

		if status := r.play(noise(30_000), small); status.State != redisq.Failed || status.Reason != "refused" {
			t.Errorf("%+v", status)
		}
		r.wantIn(r.answered("and now?", small), "my name is Ana", "and now?")
	})
}

func TestAMessageThatCanNeverFitDoesNotFailTheNext(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker()
		server := refusing("enormous", 400, "Your input exceeds the context window of this model")
		r.answered("my name is Ana", server)
		if status := r.play("enormous", server); status.Reason != "context_overflow" {
			t.Errorf("%+v", status)
		}
		r.wantIn(r.answered("and now?", server), "my name is Ana", "and now?")
	})
}

func TestAnErrorThatHasAnotherCauseCostsNoHistory(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.worker()
		r.answered("my name is Ana", agreeable)
		r.play("second", refusing("", 400, "unknown parameter"))
		r.wantIn(r.answered("third", agreeable), "user: my name is Ana", "assistant: very well", "user: second", "user: third")
	})
}

// Codex opens every conversation with notes in the user's role, so only Pi can meet such a server.
func TestPiGoesOnAfterAStopWhereRolesMustAlternate(t *testing.T) {
	r := newRig(t, pi)
	r.worker()
	strict := func(call *modeltest.Call) {
		for i, m := range call.Messages[1:] {
			if m.Role == call.Messages[i].Role {
				call.Fail(500, "Conversation roles must alternate")
				return
			}
		}
		agreeable(call)
	}
	r.answered("first", strict)
	r.stopBeforeItsAnswer("stopped")
	r.wantIn(r.answered("next", strict), "user: first", "user: stopped\n\nnext")
}

func TestAToolCallThatWasCutNeverRuns(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		w := r.worker(a.withShell)
		tool := a.shell("touch ran THE-CUT")
		tool.Arguments, _, _ = strings.Cut(tool.Arguments, " THE-CUT")
		r.play("A", func(call *modeltest.Call) {
			if call.Last().Content != "A" {
				agreeable(call)
				return
			}
			call.Event(encode(object{"choices": []object{{"delta": object{"tool_calls": []object{
				{"index": 0, "id": "cut", "type": "function", "function": object{"name": tool.Name, "arguments": tool.Arguments}},
			}}}}}))
			call.Finish("length")
		})
		r.answered("B", agreeable)
		if _, err := os.Stat(filepath.Join(w.workspace, "ran")); err == nil {
			t.Error("the call ran")
		}
	})
}
