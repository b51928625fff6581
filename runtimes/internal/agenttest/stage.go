package agenttest

import (
	"context"
	"net"
	"os"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// Session is where messages go unless they name another.
const Session = "chat"

// patience only bounds a test that has already failed.
const patience = time.Minute

// Stage is a queue without debounce, whose runtime starts puppets.
type Stage struct {
	Queue *redisq.Queue
	// Command and Env, in a runtime's configuration, make it start a puppet.
	Command []string
	Env     map[string]string

	t        testing.TB
	listener *net.TCPListener
}

// NewStage returns a stage that lasts as long as the test.
func NewStage(t testing.TB) *Stage {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return &Stage{
		Queue:    testredis.Open(t, redisq.Config{Policy: modes.Policy{Global: modes.Settings{Debounce: new(time.Duration(0))}}}),
		Command:  []string{os.Args[0]},
		Env:      map[string]string{stageVariable: listener.Addr().String()},
		t:        t,
		listener: listener,
	}
}

// Work takes the results of a runtime's New, and starts a worker with them.
func (s *Stage) Work(handler redisq.Handler, err error) (stop func()) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	return redisqtest.Work(s.t, s.Queue, redisq.WorkerConfig{RetryBackoff: time.Millisecond}, handler)
}

// Say sends each text as a message with the text as its id.
func (s *Stage) Say(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		s.Send(redisq.Message{ID: text, Text: text})
	}
}

// Send sends a message.
func (s *Stage) Send(m redisq.Message) {
	s.t.Helper()
	if m.Session == "" {
		m.Session = Session
	}
	if _, err := s.Queue.Send(s.t.Context(), m); err != nil {
		s.t.Fatal(err)
	}
}

// Abort stops the session's work.
func (s *Stage) Abort() {
	s.t.Helper()
	if _, err := s.Queue.Abort(s.t.Context(), redisq.AbortRequest{Session: Session}); err != nil {
		s.t.Fatal(err)
	}
}

// LiftHold waits until the main lane is held, lifts the hold, and returns what was left of it.
func (s *Stage) LiftHold() (left time.Duration) {
	s.t.Helper()
	testredis.Eventually(s.t, "the lane is held", func() bool {
		lane, err := s.Queue.Lane(s.t.Context(), "main")
		left = lane.HeldFor
		return err == nil && left > 0
	})
	if _, err := s.Queue.UpdateLane(s.t.Context(), "main", redisq.LaneUpdate{Reset: true}); err != nil {
		s.t.Fatal(err)
	}
	return left
}

// Ends waits for a message to end in this state.
func (s *Stage) Ends(id string, state redisq.State) redisq.Status {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	status, err := s.Queue.Wait(ctx, Session, id)
	if err != nil || status.State != state {
		s.t.Fatalf("%s is %s (%s), %v; want %s", id, status.State, status.Reason, err, state)
	}
	return status
}
