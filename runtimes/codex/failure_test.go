package codex_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codex"
	"github.com/laneq/laneq/runtimes/internal/agent"
)

func (p puppet) fail(info, message string) {
	p.notify("turn/completed", fmt.Sprintf(`"turn":{"status":"failed","error":{"message":%q,"codexErrorInfo":%s}}`, message, info))
}

func (p puppet) reportUsage(window string, usedPercent int, resetsIn time.Duration) {
	p.Emit(`{"method":"account/rateLimits/updated","params":{"rateLimits":{%q:{"usedPercent":%d,"resetsAt":%d}}}}`,
		window, usedPercent, time.Now().Add(resetsIn).Unix())
}

func TestARateLimitHoldsTheLaneAndTheTurnGoesOn(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	s.prompted("thread/start", "A").fail(`"rateLimitExceeded"`, "no")
	s.LiftHold()
	s.prompted("thread/resume", agent.Nudge).fail(`{"responseTooManyFailedAttempts":{"httpStatusCode":429}}`, "no")
	s.LiftHold()
	s.prompted("thread/resume", agent.Nudge).answer("a")
	s.Ends("A", redisq.Completed)
}

func TestTheLaneIsHeldForAsLongAsCodexReports(t *testing.T) {
	for name, limit := range map[string]func(puppet){
		"in its message": func(p puppet) { p.fail(`"rateLimitExceeded"`, "Please try again in 10m0s.") },
		"as a spent window": func(p puppet) {
			p.reportUsage("primary", 100, 10*time.Minute)
			p.reportUsage("secondary", 40, 50*time.Hour)
			p.fail(`"usageLimitExceeded"`, "no")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, codex.Config{})
			s.Say("A")
			limit(s.prompted("thread/start", "A"))
			if held := s.LiftHold(); held < 9*time.Minute || held > 10*time.Minute {
				t.Errorf("held for %v", held)
			}
		})
	}
}

func TestWaitingOutALongRetryAfterIsNotAStall(t *testing.T) {
	var cfg codex.Config
	cfg.StallTimeout = 2 * time.Second
	s := start(t, cfg)
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.notify("error", `"willRetry":true,"error":{"codexErrorInfo":{"responseStreamDisconnected":{"httpStatusCode":429}}}`)
	p.accept("turn/interrupt")
	p.accept("thread/backgroundTerminals/clean")
	p.end("interrupted")
	s.LiftHold()
	s.prompted("thread/resume", agent.Nudge).answer("a")
	s.Ends("A", redisq.Completed)
}

func TestAQuotaThatIsNotSoonResetFailsTheRun(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	s.prompted("thread/start", "A").fail(`"usageLimitExceeded"`, "no")
	s.Ends("A", redisq.Failed)

	s.Say("B")
	p := s.prompted("thread/resume", "B")
	p.reportUsage("secondary", 100, 50*time.Hour)
	p.fail(`"usageLimitExceeded"`, "no")
	s.Ends("B", redisq.Failed)
}

func TestOnlyARetryAfterStreamedTextCostsANewAttempt(t *testing.T) {
	const retry = `"willRetry":true,"error":{"message":"Reconnecting... 1/5"}`
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.notify("item/completed", `"item":{"type":"agentMessage","text":"one"}`)
	p.notify("error", retry)
	p.notify("item/completed", `"item":{"type":"agentMessage","text":"two"}`)
	p.notify("item/agentMessage/delta", `"delta":"broken o"`)
	p.notify("error", retry)
	p.accept("turn/interrupt")
	p.accept("thread/backgroundTerminals/clean")
	p.end("interrupted")

	s.prompted("thread/resume", agent.Nudge).answer("three")
	const want = "one\n\ntwo\n\nthree"
	if status := s.Ends("A", redisq.Completed); status.Reply.Text != want || !slices.Equal(s.Streamed(), []string{want}) {
		t.Errorf("reply %+v; readers are left with %q", status.Reply, s.Streamed())
	}
}

func TestAFailedTurnHasAStableReason(t *testing.T) {
	for want, c := range map[string]struct{ info, message string }{
		"content_filter": {`"cyberPolicy"`, "no"},
		"quota_exceeded": {`"projectSpendLimitExceeded"`, "no"},
		"unauthorized":   {`{"httpConnectionFailed":{"httpStatusCode":401}}`, "no"},
		"unavailable":    {`{"httpConnectionFailed":{"httpStatusCode":null}}`, "no"},
		"output_limit":   {`"other"`, "Incomplete response returned, reason: max_output_tokens"},
	} {
		t.Run(want, func(t *testing.T) {
			s := start(t, codex.Config{})
			s.Say("A")
			s.prompted("thread/start", "A").fail(c.info, c.message)
			if status := s.Ends("A", redisq.Failed); status.Reason != want || status.Attempt != 1 {
				t.Errorf("%+v", status)
			}
		})
	}
}

func TestAnAnswerThatWasCutSaysSo(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.notify("item/completed", `"item":{"type":"agentMessage","text":"half o"}`)
	p.fail(`"other"`, "Incomplete response returned, reason: max_output_tokens")
	if reply := s.Ends("A", redisq.Completed).Reply; reply.Text != "half o\n\n[The answer was cut off at the model's length limit.]" {
		t.Errorf("reply %+v", reply)
	}
}

func TestAThreadThatCodexWillNotResumeGoesOnInANewOne(t *testing.T) {
	s := start(t, codex.Config{})
	s.Say("A")
	p := s.prompted("thread/start", "A")
	p.Append(p.file, `{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"text":"Hello, Ana"}]}}`+"\n")
	p.answer("Hello, Ana")
	s.Ends("A", redisq.Completed)

	s.Say("B")
	for range 2 {
		p = puppet{Puppet: s.Next(), t: t}
		p.accept("initialize")
		p.expect("initialized")
		p.Emit(`{"id":%s,"error":{"code":-32603,"message":"failed to read the rollout"}}`, p.expect("thread/resume").ID)
	}
	p = s.opened("thread/start")
	if prompt := p.begin("turn/start").Params.Input[0].Text; !strings.Contains(prompt, "Hello, Ana") || !strings.HasSuffix(prompt, "\n\nB") {
		t.Errorf("prompt %q", prompt)
	}
	p.answer("b")
	s.Ends("B", redisq.Completed)
}

func TestARefusedCompactionLeavesTheConversationAlone(t *testing.T) {
	s := start(t, codex.Config{})
	s.Send(redisq.Message{ID: "A", Data: json.RawMessage(`{"codex":"compact"}`)})
	p := s.opened("thread/start")
	p.begin("thread/compact/start")
	p.fail(`"badRequest"`, "no")
	if status := s.Ends("A", redisq.Failed); status.Reason != "refused" || status.Attempt != 1 {
		t.Errorf("%+v", status)
	}
}
