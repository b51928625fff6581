package agenttest

import (
	"context"

	"github.com/laneq/laneq/redisq"
)

// Event waits for the session's first event of a type.
func (s *Stage) Event(kind redisq.EventType) redisq.Event {
	s.t.Helper()
	events := s.EventsThrough(kind)
	return events[len(events)-1]
}

// EventsThrough waits for the session's first event of a type, and returns the log up to and including it.
func (s *Stage) EventsThrough(kind redisq.EventType) (events []redisq.Event) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for event, err := range s.Queue.Events(ctx, Session, "") {
		if err != nil {
			s.t.Fatal(err)
		}
		if events = append(events, event); event.Type == kind {
			return events
		}
	}
	s.t.Fatalf("no %s event", kind)
	return nil
}

// Streamed returns the segments that a reader of deltas has when the session's first run finishes.
func (s *Stage) Streamed() (segments []string) {
	s.t.Helper()
	for _, event := range s.EventsThrough(redisq.EventFinished) {
		switch event.Type {
		case redisq.EventRetrying:
			segments = nil
		case redisq.EventDelta:
			for len(segments) <= event.Segment {
				segments = append(segments, "")
			}
			segments[event.Segment] += event.Text
		default:
		}
	}
	return segments
}
