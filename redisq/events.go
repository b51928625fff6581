package redisq

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// EventType says what an [Event] reports.
type EventType string

// The types of event.
const (
	EventQueued     EventType = "queued"     // a message was accepted
	EventStarted    EventType = "started"    // an attempt began; has Lane and Waited
	EventDelta      EventType = "delta"      // Text continues the Segment
	EventTool       EventType = "tool"       // Text names a tool, and Reason its phase
	EventSteered    EventType = "steered"    // the run took messages; later text belongs to Segment
	EventRetrying   EventType = "retrying"   // the attempt ended for Reason, and its text is void
	EventFinished   EventType = "finished"   // the run ended; has State and Reply
	EventRemoved    EventType = "removed"    // a message ended without running; has State
	EventSummarized EventType = "summarized" // the cap folded a message into a summary
	EventDiagnostic EventType = "diagnostic" // Reason is a watchdog's class, and Text its finding
	EventGap        EventType = "gap"        // the events after the cursor are gone; has Current
)

// An Event is an entry in a session's log.
type Event struct {
	// Cursor resumes reading after this event.
	Cursor  string
	Type    EventType
	At      time.Time
	Session string
	// MessageIDs has the messages concerned. In a delta or tool event of a very large run, it has the first 32.
	MessageIDs []string
	RunID      string
	Attempt    int
	Segment    int
	Text       string
	State      State
	Reason     string
	Lane       string
	Waited     time.Duration
	Reply      *Reply
	Current    *Session
}

// Events yields a session's events after a cursor, or from the oldest that is
// kept if the cursor is empty, and follows the log until ctx ends. It rides out
// Redis outages; any error that it yields is its last.
func (q *Queue) Events(ctx context.Context, session, cursor string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		watch := q.watchers.watch(topic{session: escape(session)})
		defer watch.stop()
		for position := cursor; ; {
			page, err := q.readEvents(ctx, session, position)
			if errors.Is(err, ErrUnavailable) {
				continue
			}
			for _, event := range page.events {
				if !yield(event, nil) {
					return
				}
			}
			if position = page.next; err == nil && !page.more {
				err = watch.wait(ctx)
			}
			if err != nil {
				if ctx.Err() == nil {
					yield(Event{}, err)
				}
				return
			}
		}
	}
}

// History returns the next page of the events that [Queue.Events] would yield, without waiting for new ones.
// The page is empty at the end of the log.
func (q *Queue) History(ctx context.Context, session, cursor string) ([]Event, error) {
	for {
		page, err := q.readEvents(ctx, session, cursor)
		if len(page.events) > 0 || !page.more {
			return page.events, err
		}
		cursor = page.next
	}
}

type eventPage struct {
	events []Event
	next   string
	more   bool
}

// A cursor is "TIME-POSITION". The time tells a position in this log from one in a log that has expired.
var cursorPattern = regexp.MustCompile(`^(\d{1,14}-\d{1,14})?$`)

func cursorAt(ms, position int64) string {
	return strconv.FormatInt(ms, 10) + "-" + strconv.FormatInt(position, 10)
}

func (q *Queue) readEvents(ctx context.Context, session, cursor string) (eventPage, error) {
	if err := checkRequired("session", session); err != nil {
		return eventPage{}, err
	}
	if !cursorPattern.MatchString(cursor) {
		return eventPage{}, invalid("cursor %.40q: use one from a receipt or an event", cursor)
	}
	ms, from, _ := strings.Cut(cursor, "-")
	o := sessionOp("read.events", escape(session), ms, from)
	a := q.shardOf(o.session).reads.do(ctx, o)
	if a.err != nil {
		return eventPage{}, a.err
	}
	if a.line == "gap" {
		return q.gap(ctx, session)
	}

	var page eventPage
	born, position, end := a.line.int64(), a.line.int64(), a.line.int64()
	for i := 0; i < len(a.attached); i += 2 {
		position++
		if a.attached[i] != "" {
			event := decodeEvent(tokens(a.attached[i]), a.attached[i+1])
			event.Session, event.Cursor = session, cursorAt(born, position)
			page.events = append(page.events, event)
		}
	}
	page.next, page.more = cursorAt(born, position), position < end && len(a.attached) > 0
	return page, nil
}

func (q *Queue) gap(ctx context.Context, session string) (eventPage, error) {
	current, err := q.Session(ctx, session)
	if err != nil {
		return eventPage{}, err
	}
	event := Event{Type: EventGap, Cursor: current.Cursor, At: current.Now, Session: session, Current: &current}
	return eventPage{events: []Event{event}, next: current.Cursor}, nil
}

// decodeEvent reads the line that lua/log.lua describes.
func decodeEvent(t tokens, reply string) Event {
	e := Event{
		Type: EventType(t.next()), At: t.time(), MessageIDs: unescapeList(t.next()), RunID: t.next(),
		Attempt: t.int(), Segment: t.int(), State: State(t.next()), Reason: t.text(),
	}
	switch e.Type {
	case EventQueued:
		e.State = Waiting
	case EventStarted:
		e.Lane, e.Waited = t.text(), t.duration()
	case EventFinished:
		e.Reply = decodeReply(reply)
		e.Segment = max(len(e.Reply.Segments)-1, 0)
	default:
		e.Text = string(t)
	}
	return e
}
