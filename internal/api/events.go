package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

func (s *server) routeEvents() {
	route(s, RoleGateway, "GET /v1/sessions/{session}/events", huma.Operation{
		OperationID: "follow-events", Summary: "Follow a session's events",
		Responses: map[string]*huma.Response{
			"200": response[client.Event](s, "text/event-stream", "Server-sent events, each with this as its data"),
		},
	}, s.events)
	route(s, RoleGateway, "GET /v1/sessions/{session}/history",
		huma.Operation{OperationID: "list-events", Summary: "Read a page of a session's events"}, s.history)
}

type historyInput struct {
	Session string `path:"session"`
	Cursor  string `query:"cursor" doc:"Start after this. Absent: at the oldest event kept."`
}

func (s *server) history(ctx context.Context, in *historyInput) (*output[client.Page[client.Event]], error) {
	events, err := s.Queue.History(ctx, in.Session, in.Cursor)
	page := redisq.Page[redisq.Event]{Items: events}
	if len(events) > 0 {
		page.Next = events[len(events)-1].Cursor
	}
	return respond(page, err, wirePage(wireEvent))
}

type eventsInput struct {
	Session     string `path:"session"`
	Cursor      string `query:"cursor" doc:"Start after this. Absent: at the oldest event kept."`
	LastEventID string `header:"Last-Event-ID" doc:"Overrides cursor."`
}

func (s *server) events(ctx context.Context, in *eventsInput) (*huma.StreamResponse, error) {
	if !s.readers.TryAcquire(1) {
		return nil, fmt.Errorf("%w of event readers", errOverloaded)
	}
	// The first page is read while a bad cursor or an outage can still be refused.
	cursor := cmp.Or(in.LastEventID, in.Cursor)
	backlog, err := s.Queue.History(ctx, in.Session, cursor)
	if err != nil {
		s.readers.Release(1)
		return nil, err
	}
	if len(backlog) > 0 {
		cursor = backlog[len(backlog)-1].Cursor
	}
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		defer s.readers.Release(1)
		r, w := humago.Unwrap(hc)
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Accel-Buffering", "no")
		stream := &eventStream{w: w, timeout: s.WriteTimeout}
		if r.Method != http.MethodHead && stream.write(backlog...) == nil {
			backlog = nil // the stream may stay open for days
			s.follow(ctx, stream, in.Session, cursor)
		}
	}}, nil
}

func (s *server) follow(ctx context.Context, stream *eventStream, session, cursor string) {
	ctx, cancel := s.hold(ctx)
	var heartbeat sync.WaitGroup
	defer heartbeat.Wait()
	defer cancel()
	heartbeat.Go(func() {
		defer cancel()
		stream.keepAlive(ctx)
	})
	for event, err := range s.Queue.Events(ctx, session, cursor) {
		if err != nil || stream.write(event) != nil {
			return // the client resumes from its last id, and is told then what is wrong
		}
	}
}

// eventStream writes server-sent events. Nothing is buffered for a slow
// reader: it reads the log at its own pace, until a write times out.
type eventStream struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	timeout time.Duration
}

// write sends the events or, given none, a comment.
func (s *eventStream) write(events ...redisq.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(s.timeout))
	// A failed write stays failed, so the flush reports it.
	if len(events) == 0 {
		fmt.Fprint(s.w, ":\n\n")
	}
	for _, event := range events {
		fmt.Fprintf(s.w, "id: %s\nevent: %s\ndata: ", event.Cursor, event.Type)
		if err := client.Encode(s.w, wireEvent(event)); err != nil {
			return err
		}
		fmt.Fprint(s.w, "\n")
	}
	return control.Flush()
}

func (s *eventStream) keepAlive(ctx context.Context) {
	for tick := time.Tick(client.Heartbeat); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if s.write() != nil {
				return
			}
		}
	}
}
