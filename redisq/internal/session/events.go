package session

import (
	"slices"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// A Cursor is a place in a session's log.
type Cursor struct {
	// At is the time of the event before the place. It tells this log from one that has expired or been lost since.
	At            int64
	Chunk, Offset uint64
	// Seq, if set, puts the place before that message's "queued" event, and At is then that event's.
	Seq uint64
}

// Logged is an event as a reader gets it.
type Logged struct {
	*schema.Event
	// After is the place that follows the event.
	After Cursor
	// Record has the reply of a finished run, for as long as it is kept.
	Record *schema.Record
}

// An EventPage is the next part of a log.
type EventPage struct {
	Events []Logged
	Next   Cursor
	More   bool
	// Gap says that the events after the cursor are gone.
	Gap bool
}

// maxPageBytes bounds the texts and replies of a page, but for its first event.
const maxPageBytes = 256 << 10

// End returns the place after the last event.
func (s *Session) End() Cursor {
	if chunk, _ := s.chunk(s.openChunk()); chunk != nil {
		return Cursor{At: lastTime(chunk), Chunk: s.openChunk(), Offset: uint64(len(chunk.Events))}
	}
	return Cursor{At: s.Log.Last, Chunk: s.Log.Next}
}

// Events reads on from a cursor, or with none from the oldest event that is kept.
func (s *Session) Events(from *Cursor) EventPage {
	page := EventPage{Next: Cursor{At: s.Log.Last, Chunk: s.Log.First}}
	if from != nil {
		if page.Next, page.Gap = s.locate(*from); page.Gap {
			return page
		}
	}
	bytes := int64(0)
	for last := page.Next.Chunk + ChunkPage; page.Next != s.End(); {
		number := page.Next.Chunk
		if number == last {
			page.More = true
			break
		}
		chunk, loaded := s.chunk(number)
		if chunk == nil {
			return EventPage{Gap: loaded}
		}
		for _, event := range chunk.Events[page.Next.Offset:] {
			if bytes += int64(len(event.Text)) + event.ReplyBytes; bytes > maxPageBytes && len(page.Events) > 0 {
				page.More = true
				return page
			}
			page.Next.At, page.Next.Offset = event.At, page.Next.Offset+1
			if number < s.Log.Next && page.Next.Offset == uint64(len(chunk.Events)) {
				page.Next = Cursor{At: event.At, Chunk: number + 1} // so that the next read can skip this chunk
			}
			if event.Type != "" {
				page.Events = append(page.Events, Logged{Event: event, After: page.Next, Record: s.replyTo(event)})
			}
		}
		if page.Next.Chunk == number && page.Next != s.End() {
			page.Next = Cursor{At: lastTime(chunk), Chunk: number + 1}
		}
	}
	return page
}

// locate checks a cursor against the log, and resolves its seq.
func (s *Session) locate(c Cursor) (_ Cursor, gap bool) {
	if c == s.End() {
		return c, false
	}
	chunk, _ := s.chunk(c.Chunk)
	if chunk == nil {
		return c, true
	}
	timeBefore := func(offset uint64) int64 {
		return lastTime(&schema.Chunk{Previous: chunk.Previous, Events: chunk.Events[:offset]})
	}
	if c.Seq == 0 {
		return c, c.Offset > uint64(len(chunk.Events)) || timeBefore(c.Offset) != c.At
	}
	at := slices.IndexFunc(chunk.Events, func(e *schema.Event) bool { return e.Seq == c.Seq && e.At == c.At })
	if at < 0 {
		return c, true
	}
	return Cursor{At: timeBefore(uint64(at)), Chunk: c.Chunk, Offset: uint64(at)}, false
}

func (s *Session) replyTo(event *schema.Event) *schema.Record {
	if event.ReplyBytes == 0 {
		return nil
	}
	if r := s.Status(event.Ids[0]); r.GetRun() == event.Run {
		return r
	}
	return nil
}
