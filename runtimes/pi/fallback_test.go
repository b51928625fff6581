package pi_test

import (
	"context"
	"regexp"
	"slices"
	"testing"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/pi"
)

const (
	answerEntry = `{"type":"message","message":{"role":"assistant","stopReason":"stop","content":"a"}}` + "\n"
	toolEntries = `{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"On it."},{"type":"toolCall","name":"pay","arguments":{"sum":5}}]}}
{"type":"message","message":{"role":"toolResult","content":[{"type":"text","text":"taboo"}]}}
`
)

// answeredOnce returns a stage whose conversation is the message A and its answer.
func answeredOnce(t *testing.T) stage {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.Append(p.file, answerEntry)
	p.answer("a")
	p.settle()
	s.Ends("A", redisq.Completed)
	return s
}

// shown returns the next Pi once it has recorded its prompt, with the entries that it was started on and that prompt.
func (s stage) shown() (p puppet, entries, prompt string) {
	s.t.Helper()
	p = s.started()
	entries = p.entries()
	var command struct{ Message string }
	p.Read(&command)
	p.Emit(`{"type":"response","success":true}`)
	p.record(command.Message)
	return p, entries, command.Message
}

func (p puppet) refuse(text string) {
	p.failModelCall(text)
	p.settle()
}

func TestFallbacksShowEverLessAndStoreNothingWhileTheyFail(t *testing.T) {
	s := answeredOnce(t)
	s.Say("B")
	p, answered, _ := s.shown()
	p.Append(p.file, toolEntries)
	p.refuse("400 nein")

	const announced = `results cannot be shown: pay\..*\n\nB$`
	for i, want := range []struct{ entries, prompt string }{
		{answered, `^B\n\n\[You called the tool pay.*{"sum":5}\]\n\n\[A tool returned: taboo\]$`},
		{answered, `^\[You have called.*` + announced},
		{"", `(?s)started again.*\nA\n\n\[You answered: a\].*` + announced},
		{"", `(?s)started again.*\n…[^\n]*a\].*` + announced},
		{"", `^\[.*started again.*\n\n.*` + announced},
	} {
		p, entries, prompt := s.shown()
		if entries != want.entries || !regexp.MustCompile(want.prompt).MatchString(prompt) {
			t.Errorf("fallback %d had the entries %q and the prompt %q", i+1, entries, prompt)
		}
		p.refuse("400 nein")
	}
	if reason := s.Ends("B", redisq.Failed).Reason; reason != "refused" {
		t.Errorf("reason %q", reason)
	}

	s.Say("C")
	p, entries, prompt := s.shown()
	if entries != answered+entry("B")+toolEntries || prompt != "C" {
		t.Errorf("the next turn had the entries %q and the prompt %q", entries, prompt)
	}
	p.settle()
}

func TestTheFallbackThatTheModelAnswersBecomesTheConversation(t *testing.T) {
	s := answeredOnce(t)
	s.Say("taboo")
	p, answered, _ := s.shown()
	p.refuse("400 against our usage policy")
	if status := s.Ends("taboo", redisq.Failed); status.Reason != "content_filter" || status.Attempt != 1 {
		t.Errorf("%+v", status)
	}

	s.Say("C")
	for _, prompt := range []string{"C", "taboo\n\nC"} {
		p = s.prompted(prompt)
		p.record(prompt)
		p.refuse("400 against our usage policy")
	}
	p = s.prompted("C")
	p.record("C")
	p.answer("c")
	p.settle()
	s.Ends("C", redisq.Completed)

	s.Say("D")
	if p = s.prompted("D"); p.entries() != answered+entry("C") {
		t.Errorf("restored:\n%s", p.entries())
	}
	p.settle()
}

func TestARefusedSteerIsShownOnceAndTheAnswerBeforeItStays(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.Append(p.file, answerEntry)
	p.answer("a")
	s.Say("B")
	p.accept("steer", "B")
	p.record("B")
	p.refuse("400 nein")

	p, entries, prompt := s.shown()
	if entries != entry("A")+answerEntry || prompt != "B" {
		t.Errorf("the entries %q and the prompt %q", entries, prompt)
	}
	p.answer("b")
	p.settle()
	if reply := s.Ends("B", redisq.Completed).Reply; !slices.Equal(reply.Segments, []string{"a", "b"}) {
		t.Errorf("reply %+v", reply)
	}
}

func TestARunThatIsRefusedAgainAfterAFallbackHasWorkedFails(t *testing.T) {
	s := answeredOnce(t)
	s.Say("B")
	p, _, _ := s.shown()
	p.refuse("400 nein")
	p, _, _ = s.shown()
	p.Emit(`{"type":"tool_execution_start","toolName":"pay"}`)
	p.Append(p.file, toolEntries)
	p.Emit(`{"type":"tool_execution_end","toolName":"pay"}`)
	p.refuse("400 nein")
	if status := s.Ends("B", redisq.Failed); status.Attempt != 2 {
		t.Errorf("%+v", status)
	}
}

func TestACrashInAFallbackIsAnnouncedAndTheFallbackGoesOn(t *testing.T) {
	s := answeredOnce(t)
	s.Say("B")
	p, answered, _ := s.shown()
	p.refuse("400 nein")
	s.prompted("B").Crash()
	if p = s.prompted(agent.CutOff + "\n\nB"); p.entries() != answered {
		t.Errorf("restored:\n%s", p.entries())
	}
	p.settle()
}

func TestAnOutageLeavesNoMessageOut(t *testing.T) {
	s := answeredOnce(t)
	s.Say("B")
	p, _, _ := s.shown()
	p.refuse("Connection error.")
	s.Ends("B", redisq.Failed)

	s.Say("C")
	p, _, _ = s.shown()
	p.refuse("Connection error.")
	s.prompted("B\n\nC").refuse("Connection error.")
	if status := s.Ends("C", redisq.Failed); status.Attempt != 2 || status.Reason != "unavailable" {
		t.Errorf("%+v", status)
	}
}

func TestAConversationThatCannotBeReadIsStartedAnew(t *testing.T) {
	t.Parallel()
	s := stage{agenttest.NewStage(t), t}
	stop := s.Work(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, run.Save(ctx, "pi", []byte("damaged"))
	}, nil)
	s.Say("A")
	s.Ends("A", redisq.Completed)
	stop()

	s.work(pi.Config{})
	s.Say("B")
	p := s.prompted("B")
	p.answer("b")
	p.settle()
	s.Ends("B", redisq.Completed)
}
