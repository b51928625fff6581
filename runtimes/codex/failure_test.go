package codex_test

import (
	"fmt"
	"slices"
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
