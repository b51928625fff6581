package pi_test

import (
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/pi"
)

// breakOff plays a stream that is cut after some text, and the runtime's interrupt of Pi's retry.
func (p puppet) breakOff() {
	p.t.Helper()
	p.stream("broken o")
	p.failModelCall("terminated")
	p.Emit(`{"type":"auto_retry_start"}`)
	p.interrupted()
}

func TestOnlyTheLastModelCallDecidesTheOutcome(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.failModelCall("overloaded")
	p.Emit(`{"type":"auto_retry_start"}`)
	p.answer("whole")
	p.settle()
	if status := s.Ends("A", redisq.Completed); status.Attempt != 1 || status.Reply.Text != "whole" {
		t.Errorf("%+v, reply %+v", status, status.Reply)
	}

	s.Say("B")
	p = s.prompted("B")
	p.failModelCall("401 who are you")
	p.settle()
	if reason := s.Ends("B", redisq.Failed).Reason; reason != "unauthorized" {
		t.Errorf("reason %q", reason)
	}
}

func TestTextThatBrokeOffIsTakenBackAndWholeAnswersStay(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.answer("a")
	s.Say("B")
	p.accept("steer", "B")
	p.record("B")
	p.breakOff()

	p = s.prompted(agent.Nudge)
	p.answer("b")
	p.settle()
	want := []string{"a", "b"}
	if reply := s.Ends("B", redisq.Completed).Reply; !slices.Equal(reply.Segments, want) {
		t.Errorf("reply %+v", reply)
	}
	if streamed := s.Streamed(); !slices.Equal(streamed, want) {
		t.Errorf("readers are left with %q", streamed)
	}
}

func TestAnAnswerThatFilledTheContextIsTakenBackWhenPiAsksAgain(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.Emit(`{"type":"message_end","message":{"role":"assistant","stopReason":"length","content":"half o"}}`)
	p.Emit(`{"type":"compaction_end","willRetry":true}`)
	p.interrupted()

	p = s.prompted(agent.Nudge)
	p.answer("whole")
	p.settle()
	if reply := s.Ends("A", redisq.Completed).Reply; reply.Text != "whole" {
		t.Errorf("reply %+v", reply)
	}
}

func TestABrokenAnswerCountsAsAFailureOnlyIfTheAttemptGotNowhere(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.answer("working on it")
	p.breakOff()
	for range 3 {
		s.prompted(agent.Nudge).breakOff()
	}
	if status := s.Ends("A", redisq.Failed); status.Attempt != 4 || status.Reason != "unavailable" {
		t.Errorf("%+v", status)
	}
}

func TestARateLimitHoldsTheLaneAndTheTurnGoesOn(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.record("A")
	p.failModelCall(`429: {"message":"Slow down"}`)
	p.settle()
	s.LiftHold()
	p = s.prompted(agent.Nudge)
	p.failModelCall(`429: {"code":"insufficient_quota"}`)
	p.settle()
	if status := s.Ends("A", redisq.Failed); status.Attempt != 2 || status.Reason != "quota_exceeded" {
		t.Errorf("%+v", status)
	}
}

func TestTheLaneIsHeldForAsLongAsPiReportsUpToAnHour(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.failModelCall("You have hit your ChatGPT usage limit. Try again in ~3000 min.")
	p.settle()
	s.Ends("A", redisq.Failed)

	s.Say("B")
	p = s.prompted("B")
	p.failModelCall("Server requested 600s retry delay (max: 1s)")
	p.settle()
	if held := s.LiftHold(); held < 9*time.Minute || held > 10*time.Minute {
		t.Errorf("held for %v", held)
	}
}

func TestATurnWithoutAnAnswerFailsWithItsReason(t *testing.T) {
	for want, fields := range map[string]string{
		"empty_reply":    `"stopReason":"stop","content":"\n\n"`,
		"output_limit":   `"stopReason":"length","content":[{"type":"thinking","thinking":"hm"}]`,
		"content_filter": `"stopReason":"error","rawStopReason":"refusal","errorMessage":"I would rather not."`,
		"unavailable":    `"stopReason":"error","errorMessage":"OpenAI API error (503): back soon"`,
		"quota_exceeded": `"stopReason":"error","errorMessage":"400 Your credit balance is too low"`,
	} {
		t.Run(want, func(t *testing.T) {
			s := start(t, pi.Config{})
			s.Say("A")
			p := s.prompted("A")
			p.Emit(`{"type":"message_end","message":{"role":"assistant",%s}}`, fields)
			p.settle()
			if status := s.Ends("A", redisq.Failed); status.Reason != want || status.Attempt != 1 {
				t.Errorf("%+v", status)
			}
		})
	}
}

func TestAnAnswerThatWasCutSaysSoToReadersToo(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := s.prompted("A")
	p.stream("half o")
	p.Emit(`{"type":"message_end","message":{"role":"assistant","stopReason":"length","content":"half o"}}`)
	p.settle()
	const want = "half o\n\n[The answer was cut off at the model's length limit.]"
	if reply := s.Ends("A", redisq.Completed).Reply; reply.Text != want || string(reply.Data) != `{"truncated":true}` || !slices.Equal(s.Streamed(), []string{want}) {
		t.Errorf("reply %+v; readers are left with %q", reply, s.Streamed())
	}
}

func TestAPromptThatAnExtensionHandlesNeedsNoAnswer(t *testing.T) {
	s := start(t, pi.Config{})
	s.Say("A")
	p := puppet{Puppet: s.Next(), t: t}
	p.accept("get_state", "")
	p.Read(new(any))
	p.Emit(`{"type":"response","success":true,"data":{"disposition":"handled"}}`)
	s.Ends("A", redisq.Completed)
}
