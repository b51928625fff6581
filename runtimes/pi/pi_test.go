package pi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codingagent"
	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/pi"
)

func TestARecordedSteerSharesTheRunAndOpensASegment(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.stream("Hel")
	s.Say("B")
	p.accept("steer", "B")
	p.stream("lo")
	p.answer("Hello")
	p.record("B")
	p.answer("one")
	p.answer("two")
	p.settle()
	a, b := s.Ends("A", redisq.Completed), s.Ends("B", redisq.Completed)
	if a.RunID != b.RunID || !slices.Equal(b.Reply.Segments, []string{"Hello", "one\n\ntwo"}) {
		t.Errorf("A %+v, B %+v, reply %+v", a, b, b.Reply)
	}
}

func TestOfTwoEqualSteersOnlyTheUnrecordedOneRunsAgain(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("same")
	p := s.prompted("same")
	p.record("same")
	for _, id := range []string{"recorded", "stranded"} {
		s.Send(redisq.Message{ID: id, Text: "same"})
		p.accept("steer", "same")
	}
	p.record("same")
	p.answer("yes")
	p.settle()
	first := s.Ends("recorded", redisq.Completed)

	p = s.prompted("same")
	p.record("same")
	p.answer("yes")
	p.settle()
	if s.Ends("same", redisq.Completed).RunID != first.RunID || s.Ends("stranded", redisq.Completed).RunID == first.RunID {
		t.Error("the wrong steer was handed back")
	}
}

func TestQueueModeHoldsASteerUntilTheOneBeforeHasEntered(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	for _, id := range []string{"B", "C", "D"} {
		s.Send(redisq.Message{ID: id, Text: id, Queue: modes.Settings{Mode: modes.Queue}})
	}
	p.accept("steer", "B")
	p.record("B")
	p.accept("steer", "C")
	// The dialog's answer would come after a steer with D, had that been sent.
	p.Emit(`{"type":"extension_ui_request","id":"1","method":"confirm","message":"Allow?"}`)
	var answer struct {
		Type      string
		Cancelled bool
	}
	if p.Read(&answer); answer.Type != "extension_ui_response" || !answer.Cancelled {
		t.Fatalf("Pi got %+v", answer)
	}
	if status, _ := s.Queue.Lookup(t.Context(), agenttest.Session, "D"); status.State != redisq.Waiting {
		t.Errorf("D is %s", status.State)
	}
	p.record("C")
	p.accept("steer", "D")
	p.record("D")
	p.answer("d")
	p.settle()
	s.Ends("D", redisq.Completed)
}

func TestTheConversationMovesToAnotherWorkerAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	s := stage{agenttest.NewStage(t), t}
	stop := s.work(pi.Config{})
	s.Say("A")
	first := s.prompted("A")
	first.record("A")
	first.answer("a")
	first.Append(first.file, `{"half a li`)
	first.settle()
	s.Ends("A", redisq.Completed)
	stop()
	if _, err := os.Stat(first.file); err == nil {
		t.Error("the file is still on the first worker")
	}

	workspace := t.TempDir()
	s.work(pi.Config{Workspace: workspace})
	s.Say("B")
	second := s.prompted("B")
	want := fmt.Sprintf(`{"cwd":%q,"type":"session","version":3}`, workspace) + "\n" + entry("A")
	if got := second.read(second.file); got != want {
		t.Errorf("the file holds %s", got)
	}
	second.settle()
}

func TestAfterACrashOnlyWhatTheFileLacksIsSentAgain(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	s.prompted("A").Crash()

	p := s.prompted(agent.CutOff + "\n\nA")       // a tool may have run though the file shows nothing
	p.Append(p.file, entry(agent.CutOff+"\n\nA")) // in the file, but never announced
	p.Crash()

	p = s.prompted(agent.Nudge)
	p.answer("a")
	p.settle()
	if status := s.Ends("A", redisq.Completed); status.Attempt != 3 || status.Reply.Text != "a" {
		t.Errorf("%+v, reply %+v", status, status.Reply)
	}
}

func TestARunningTurnIsSavedWithTheMessagesInItsFile(t *testing.T) {
	t.Parallel()
	s := stage{agenttest.NewStage(t), t}
	handler, err := pi.New(pi.Config{Command: s.Command, Env: s.Env, Home: t.TempDir(), Dir: t.TempDir()})
	runs := make(chan *redisq.Run, 2)
	s.Work(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		runs <- run
		return handler(ctx, run)
	}, err)
	s.Say("A")
	p := s.prompted("A")
	s.Say("B")
	p.accept("steer", "B")
	p.record("A")
	run := <-runs
	var saved redisq.Saved
	testredis.Eventually(t, "the turn is saved", func() bool {
		saved, _ = run.Load(t.Context(), "pi")
		return len(saved.IDs) > 0
	})
	if !slices.Equal(saved.IDs, []string{"A"}) {
		t.Errorf("the save contains %q", saved.IDs)
	}
	p.record("B")
	p.settle()
}

func TestADeletedSessionsAgentCannotSaveItsConversationBack(t *testing.T) {
	s := start(t, pi.Config{MaxProcesses: 1}) // so that the second turn follows the first's end
	s.Say("A")
	s.prompted("A").record("A")
	if err := s.Queue.DeleteSession(t.Context(), agenttest.Session); err != nil {
		t.Fatal(err)
	}
	s.Say("B")
	p := s.prompted("B")
	if file := p.read(p.file); strings.Contains(file, entry("A")) {
		t.Errorf("the file holds %s", file)
	}
	p.settle()
}

func TestACrashFailsWorkThatMustNotBeRepeated(t *testing.T) {
	s := start(t, pi.Config{})
	s.Send(redisq.Message{ID: "A", Text: "A", OnLost: redisq.OnLostFail})
	s.prompted("A").Crash()
	if status := s.Ends("A", redisq.Failed); status.Attempt != 1 || status.Reason != "agent_lost" {
		t.Errorf("%+v", status)
	}
}

func TestAnAbortClearsPisQueueFirstAndKeepsTheConversation(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	s.Abort()
	p.interrupted()
	s.Ends("A", redisq.Aborted)

	s.Say("B")
	if p = s.prompted("B"); !strings.HasSuffix(p.read(p.file), entry("A")) {
		t.Error("the aborted turn is not in the conversation")
	}
	p.settle()
}

func TestProcessesAreBounded(t *testing.T) {
	s := start(t, pi.Config{MaxProcesses: 1})
	s.Say("A")
	first := s.prompted("A")
	s.Send(redisq.Message{Session: "other", Text: "B"})
	testredis.Eventually(t, "the second run waits for a slot", func() bool {
		other, _ := s.Queue.Session(t.Context(), "other")
		return other.Run != nil && other.Run.Activity == redisq.ActivitySlot
	})
	first.settle()
	second := s.prompted("B")
	if _, err := os.Stat(first.file); err == nil {
		t.Error("the second process started before the first was cleared away")
	}
	second.settle()
}

func TestTheModelLearnsOfAMessageWithoutTextAsAPromptAndAsASteer(t *testing.T) {
	const note = "[A message without text.]"
	s := start(t, pi.Config{})
	s.Send(redisq.Message{ID: "first", Data: json.RawMessage(`{"photo":1}`)})
	p := s.prompted(note)
	p.record(note)
	s.Send(redisq.Message{ID: "second", Sender: "Ana", Data: json.RawMessage(`{"photo":2}`)})
	p.accept("steer", "(from Ana) "+note)
	p.record("(from Ana) " + note)
	p.answer("two photos?")
	p.settle()
	s.Ends("second", redisq.Completed)
}

func TestByDefaultPiHasNoToolsAndSeesNoCommand(t *testing.T) {
	home := t.TempDir()
	settings := "\uFEFF{\"steeringMode\": \"one-at-a-time\",\r\n\"defaultModel\": \"mine\"}"
	if err := os.WriteFile(filepath.Join(home, "settings.json"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	s := start(t, pi.Config{Home: home})
	s.Say("/skill:deploy")
	p := s.prompted(" /skill:deploy")
	for _, flag := range []string{"--no-tools", "--no-extensions", "--no-mcp", "--no-skills", "--no-context-files"} {
		if !slices.Contains(p.Args, flag) {
			t.Errorf("%s is not in %q", flag, p.Args)
		}
	}
	got := p.read(filepath.Join(filepath.Dir(p.file), "agent", "settings.json"))
	if !strings.Contains(got, `"steeringMode":"all"`) || !strings.Contains(got, `"defaultModel":"mine"`) {
		t.Errorf("settings: %s", got)
	}
	p.settle()
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	self, dir := []string{os.Args[0]}, t.TempDir()
	broken := t.TempDir()
	if err := os.WriteFile(filepath.Join(broken, "settings.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, settings := range map[string]codingagent.Settings{
		"not installed": {Command: []string{"no-such-pi"}, Home: dir, Dir: dir},
		"no-home":       {Command: self, Home: filepath.Join(dir, "no-home"), Dir: dir},
		"no-workspace":  {Command: self, Home: dir, Dir: dir, Workspace: filepath.Join(dir, "no-workspace")},
		"settings.json": {Command: self, Home: broken, Dir: dir},
		"negative":      {Command: self, Home: dir, Dir: dir, MaxProcesses: -1},
	} {
		if _, err := pi.New(pi.Config{Settings: settings}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q in it", err, want)
		}
	}
}
