package echo_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/echo"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
)

func TestTheReplyIsTheTextUnchanged(t *testing.T) {
	const text = " two  spaces,\ta tab\nand 日本語 "
	for _, delay := range []time.Duration{0, time.Microsecond} {
		s := agenttest.NewStage(t)
		s.Work(echo.New(echo.Config{Delay: delay}), nil)
		s.Say(text)
		if reply := s.Ends(text, redisq.Completed).Reply; reply.Text != text {
			t.Errorf("with a delay of %s the reply is %q", delay, reply.Text)
		}
	}
}

// steered runs a prompt with the steer "and more" on offer from the start.
func steered(t *testing.T, delay time.Duration, prompt string) []string {
	s := agenttest.NewStage(t)
	started := make(chan struct{}, 2)
	offered := make(chan struct{})
	s.Work(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		started <- struct{}{}
		<-offered
		// This also raises the hint, which would otherwise come when pub/sub brings it.
		if err := run.AcceptSteering(ctx, true); err != nil {
			return redisq.Reply{}, err
		}
		return echo.New(echo.Config{Delay: delay})(ctx, run)
	}, nil)
	s.Say(prompt)
	<-started
	s.Say("and more")
	close(offered)
	return s.Ends("and more", redisq.Completed).Reply.Segments
}

func TestASteerIsTakenBetweenWords(t *testing.T) {
	if got := steered(t, time.Microsecond, "one two three"); !slices.Equal(got, []string{"one ", "two three\nand more"}) {
		t.Errorf("segments %q", got)
	}
}

func TestASteerIsTakenAfterTheLastWord(t *testing.T) {
	if got := steered(t, time.Microsecond, "one"); !slices.Equal(got, []string{"one", "and more"}) {
		t.Errorf("segments %q", got)
	}
}

func TestWithoutDelayASteerGetsATurnOfItsOwn(t *testing.T) {
	if got := steered(t, 0, "one"); !slices.Equal(got, []string{"and more"}) {
		t.Errorf("segments %q", got)
	}
}

func TestAnAbortKeepsTheWordsSaidSoFar(t *testing.T) {
	s := agenttest.NewStage(t)
	s.Work(echo.New(echo.Config{Delay: 10 * time.Millisecond}), nil)
	text := strings.Repeat("word ", 100_000)
	s.Send(redisq.Message{ID: "long", Text: text})
	s.Event(redisq.EventDelta)
	s.Abort()
	if said := s.Ends("long", redisq.Aborted).Reply.Text; said == "" || said == text || !strings.HasPrefix(text, said) {
		t.Errorf("the reply has %d of %d bytes", len(said), len(text))
	}
}
