package codex_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codex"
	"github.com/laneq/laneq/runtimes/codingagent"
	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
)

func TestSteersWaitForTheQuietWindowAndGoAsOne(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	for _, id := range []string{"B", "C"} {
		s.Send(redisq.Message{ID: id, Text: id, Queue: modes.Settings{Debounce: new(1500 * time.Millisecond)}})
	}
	steer := p.accept("turn/steer")
	if steer.Params.ExpectedTurnID != "U" {
		t.Errorf("steer %+v", steer)
	}
	p.record(steer, "B\n\nC")
	p.answer("both")
	if s.Ends("A", redisq.Completed).RunID != s.Ends("C", redisq.Completed).RunID {
		t.Error("C had a run of its own")
	}
}

func TestASteerThatIsRefusedOrNeverRecordedStartsTheNextTurn(t *testing.T) {
	for name, response := range map[string]string{
		"refused":  `"error":{"code":-32600,"message":"no active turn"}`,
		"accepted": `"result":{}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, codex.Config{})
			s.Say("A")
			p := s.prompted("thread/start", "A")
			s.Say("B")
			p.Emit(`{"id":%s,%s}`, p.expect("turn/steer").ID, response)
			p.answer("a")

			p = s.prompted("thread/resume", "B")
			if file, _ := os.ReadFile(p.file); p.thread.Params.ThreadID != "T" || !strings.HasPrefix(string(file), rolloutHeader) {
				t.Errorf("resumed %+v from %q", p.thread, file)
			}
			p.answer("b")
			if a, b := s.Ends("A", redisq.Completed), s.Ends("B", redisq.Completed); a.Reply.Text != "a" || b.Reply.Text != "b" {
				t.Errorf("replies %+v and %+v", a.Reply, b.Reply)
			}
		})
	}
}

func TestAMessageSavedBeforeItsIDIsNotDoubled(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.opened("thread/start")
	p.begin("turn/start")
	p.Append(p.file, `{"type":"response_item","payload":{"role":"user","content":[{"text":"A"}]}}`+"\n")
	p.Crash()
	s.prompted("thread/resume", agent.Nudge).answer("a")
	s.Ends("A", redisq.Completed)
}

func TestAReviewIsNeverASteerAndTakesNone(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	s.Send(redisq.Message{ID: "review", Data: json.RawMessage(`{"codex":"review"}`)})
	s.awaitRefusalOfSteering()
	p.answer("a")

	p = s.opened("thread/resume")
	if target := p.begin("review/start").Params.Target; target.Type != "uncommittedChanges" {
		t.Errorf("target %+v", target)
	}
	s.awaitRefusalOfSteering()
	s.Say("B")
	p.answer("looks fine")
	s.prompted("thread/resume", "B").answer("b")
	if reply := s.Ends("review", redisq.Completed).Reply; reply.Text != "looks fine" {
		t.Errorf("reply %+v", reply)
	}
}

func (s stage) awaitRefusalOfSteering() {
	s.t.Helper()
	testredis.Eventually(s.t, "the run refuses steering", func() bool {
		state, _ := s.Queue.Session(s.t.Context(), agenttest.Session)
		return state.Run != nil && !state.Run.AcceptsSteering
	})
}

func TestAnUnknownKindOfTurnFailsWithTheChoices(t *testing.T) {
	s := start(t, codex.Config{})
	s.Send(redisq.Message{ID: "A", Data: json.RawMessage(`{"codex":"revue"}`)})
	if reason := s.Ends("A", redisq.Failed).Reason; !strings.Contains(reason, `"review" or "compact"`) {
		t.Errorf("reason %q", reason)
	}
}

func TestAnAbortInterruptsTheTurnAndEndsItsCommands(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	s.Abort()
	if r := p.accept("turn/interrupt"); r.Params.TurnID != "U" {
		t.Errorf("interrupt %+v", r)
	}
	p.accept("thread/backgroundTerminals/clean")
	p.end("interrupted")
	s.Ends("A", redisq.Aborted)
}

func TestAnAgentThatIgnoresItsInterruptIsEnded(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	s.Abort()
	p.expect("turn/interrupt")
	s.Ends("A", redisq.Aborted)
	s.Say("B")
	s.prompted("thread/resume", "B").answer("b") // a run that had to be fenced off could not have saved
}

func TestSilenceIsAStallOnlyOutsideAToolCall(t *testing.T) {
	const stall = 2 * time.Second
	s := start(t, codex.Config{StallTimeout: stall})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.notify("item/started", `"item":{"type":"commandExecution"}`)
	time.Sleep(stall + stall/10)
	ended := time.Now()
	p.notify("item/completed", `"item":{"type":"commandExecution"}`)
	p.accept("turn/interrupt")
	if time.Since(ended) < stall {
		t.Error("the tool call counted as silence")
	}
	p.accept("thread/backgroundTerminals/clean")
	p.end("interrupted")
	if reason := s.Ends("A", redisq.TimedOut).Reason; reason != "stalled" {
		t.Errorf("reason %q", reason)
	}
}

func TestEveryRequestIsAnsweredAndApprovalsFollowTheConfiguration(t *testing.T) {
	for decision, cfg := range map[string]codex.Config{
		"decline": {Access: codex.AccessReadOnly},
		"accept":  {Access: codex.AccessReadOnly, Approve: true},
	} {
		t.Run(decision, func(t *testing.T) {
			s := start(t, cfg)
			s.Say("A")
			p := s.prompted("thread/start", "A")
			for method, want := range map[string]string{
				"item/commandExecution/requestApproval": `"decision":"` + decision,
				"item/fileChange/requestApproval":       `"decision":"` + decision,
				"item/permissions/requestApproval":      `"permissions":{}`,
				"mcpServer/elicitation/request":         `"action":"decline"`,
				"item/tool/requestUserInput":            `"answers":{}`,
				"from/the/future":                       `"error":`,
			} {
				p.Emit(`{"id":"q","method":%q,"params":{}}`, method)
				var answer json.RawMessage
				if p.Read(&answer); !strings.Contains(string(answer), want) || !strings.Contains(string(answer), `"id":"q"`) {
					t.Errorf("%s was answered with %s", method, answer)
				}
			}
			p.answer("a")
		})
	}
}

func TestASubAgentNeitherSpeaksForTheTurnNorEndsIt(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.Emit(`{"method":"item/completed","params":{"threadId":"sub","item":{"type":"agentMessage","text":"aside"}}}`)
	p.Emit(`{"method":"turn/completed","params":{"threadId":"sub","turn":{"status":"completed"}}}`)
	long := strings.Repeat("x", 200<<10)
	p.answer(long)
	if reply := s.Ends("A", redisq.Completed).Reply; reply.Text != long {
		t.Errorf("reply %.40q", reply.Text)
	}
}

func TestByDefaultCodexHasNoAccessToTheMachine(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	if !slices.Contains(p.Env, "CODEX_EXEC_SERVER_URL=none") || !strings.Contains(strings.Join(p.Args, " "), "--disable shell_tool") {
		t.Errorf("started as %+v", p.Launch)
	}
	if params := p.thread.Params; params.Sandbox != "read-only" || params.ApprovalPolicy != "never" {
		t.Errorf("thread %+v", params)
	}
	p.answer("a")
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, cfg := range map[string]codex.Config{
		"workspace-write":    {Access: "write"},
		"nothing to approve": {Approve: true},
		"no-home":            {Settings: codingagent.Settings{Command: os.Args[:1], Home: "no-home"}},
	} {
		if _, err := codex.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q in it", err, want)
		}
	}
}
