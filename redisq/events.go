package redisq

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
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
		watch := q.watchers.watch(topic{session: session})
		defer watch.stop()
		for position := cursor; ; {
			page, err := q.readEvents(ctx, session, position)
			if errors.Is(err, ErrUnavailable) && timing.Sleep(ctx, retryPause) {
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

// retryPause keeps a loop that rides out an outage from spinning.
const retryPause = 50 * time.Millisecond

type eventPage struct {
	events []Event
	next   string
	more   bool
}

// A cursor is "TIME-CHUNK-OFFSET", or "TIME-CHUNK-mSEQ" for the place of a message. One without a chunk is of an earlier log.
var cursorPattern = regexp.MustCompile(`^(\d{1,14})-(?:(\d{1,14})-)?(m?)(\d{1,14})$`)

func formatCursor(c session.Cursor) string {
	text := strconv.AppendInt(make([]byte, 0, 64), c.At, 10)
	text = append(strconv.AppendUint(append(text, '-'), c.Chunk, 10), '-')
	if c.Seq != 0 {
		return string(strconv.AppendUint(append(text, 'm'), c.Seq, 10))
	}
	return string(strconv.AppendUint(text, c.Offset, 10))
}

// parseCursor returns nil for the empty cursor.
func parseCursor(text string) (*session.Cursor, error) {
	if text == "" {
		return nil, nil
	}
	parts := cursorPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, invalid("cursor %.40q: use one from a receipt or an event", text)
	}
	number := func(digits string) uint64 {
		n, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			return math.MaxInt32 // a chunk that the log does not have
		}
		return n
	}
	c := &session.Cursor{At: int64(number(parts[1])), Chunk: number(parts[2]), Offset: number(parts[4])}
	if parts[3] != "" {
		c.Seq, c.Offset = c.Offset, 0
	}
	return c, nil
}

func (q *Queue) readEvents(ctx context.Context, key, cursor string) (eventPage, error) {
	from, err := parseCursor(cursor)
	if err := cmp.Or(checkRequired("session", key), err); err != nil {
		return eventPage{}, err
	}
	read := &store.Change{}
	if from != nil {
		read.Needs = &session.Needs{Chunks: []uint64{from.Chunk}}
	}
	logged, err := q.store.ShardOf(key).Reads.Step(ctx, key, read, func(s *session.Session) session.EventPage { return s.Events(from) })
	if err != nil {
		return eventPage{}, err
	}
	if logged.Gap {
		return q.gap(ctx, key)
	}
	page := eventPage{next: formatCursor(logged.Next), more: logged.More}
	for _, e := range logged.Events {
		event := Event{
			Cursor: formatCursor(e.After), Type: EventType(e.Type), At: timeOf(e.At), Session: key, MessageIDs: slices.Clone(e.Ids),
			RunID: q.runID(key, e.Run), Attempt: int(e.Attempt), Segment: int(e.Segment), Text: e.Text,
			State: cmp.Or(State(e.State), stateOfEvent[EventType(e.Type)]), Reason: e.Reason, Lane: e.Lane, Waited: durationOf(e.Waited),
		}
		if event.Type == EventFinished {
			if event.Reply, err = q.replies.of(ctx, key, e.Record); err != nil {
				return eventPage{}, err
			}
			event.Segment = max(len(event.Reply.Segments)-1, 0)
		}
		page.events = append(page.events, event)
	}
	return page, nil
}

// stateOfEvent has the states that go without saying, and so are not stored.
var stateOfEvent = map[EventType]State{
	EventQueued: Waiting, EventSummarized: Waiting,
	EventStarted: Running, EventDelta: Running, EventTool: Running, EventSteered: Running, EventRetrying: Running,
}

func (q *Queue) gap(ctx context.Context, key string) (eventPage, error) {
	current, err := q.Session(ctx, key)
	if err != nil {
		return eventPage{}, err
	}
	event := Event{Type: EventGap, Cursor: current.Cursor, At: current.Now, Session: key, Current: &current}
	return eventPage{events: []Event{event}, next: current.Cursor}, nil
}
