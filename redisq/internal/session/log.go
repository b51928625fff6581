package session

import (
	"cmp"
	"strings"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// The types of event.
const (
	EventQueued     = "queued"
	EventStarted    = "started"
	EventDelta      = "delta"
	EventTool       = "tool"
	EventSteered    = "steered"
	EventRetrying   = "retrying"
	EventFinished   = "finished"
	EventRemoved    = "removed"
	EventSummarized = "summarized"
	EventDiagnostic = "diagnostic"
)

const (
	// MaxDelta is the most text that one event should have, so that a page of chunks is small.
	MaxDelta      = 16 << 10
	maxChunkBytes = 2 * MaxDelta
	// ChunkPage is how many chunks are loaded at a time.
	ChunkPage = 32
	// eventOverhead is about what an event takes beyond its text.
	eventOverhead = 48
)

// openChunk returns the number of the chunk that the next event goes into.
func (s *Session) openChunk() uint64 { return s.Log.Next + uint64(max(len(s.effects.Chunks), 1)) - 1 }

func (s *Session) log(event *schema.Event) {
	if len(s.effects.Chunks) == 0 {
		s.effects.Chunks = append(s.effects.Chunks, &schema.Chunk{Previous: s.Log.Last, Events: make([]*schema.Event, 0, 4)})
	}
	event.At = cmp.Or(event.At, s.Clock)
	chunk := s.effects.Chunks[len(s.effects.Chunks)-1]
	chunk.Events = append(chunk.Events, event)
	size := eventOverhead + len(event.Text) + len(event.Reason)
	for _, id := range event.Ids {
		size += len(id)
	}
	s.effects.chunkBytes, s.effects.logBytes = s.effects.chunkBytes+size, s.effects.logBytes+size
}

func (s *Session) logRun(event *schema.Event) {
	event.Run, event.Attempt = s.Run.Id, s.Run.Attempt
	s.log(event)
}

func lastTime(chunk *schema.Chunk) int64 {
	if len(chunk.Events) == 0 {
		return chunk.Previous
	}
	return chunk.Events[len(chunk.Events)-1].At
}

func (s *Session) splitChunk() {
	if chunks := s.effects.Chunks; s.effects.chunkBytes > 0 {
		s.effects.Chunks, s.effects.chunkBytes = append(chunks, &schema.Chunk{Previous: lastTime(chunks[len(chunks)-1])}), 0
	}
}

// closeLog counts the new chunks in. Whenever half the byte budget has been written since the mark, what precedes the mark goes.
func (s *Session) closeLog() {
	log, chunks := s.Log, s.effects.Chunks
	if len(chunks) == 0 {
		return
	}
	if log.Bytes += int64(s.effects.logBytes); log.Bytes > s.Retention.EventBytes/2 {
		s.trimLog(log.Mark)
		log.Mark, log.Bytes = log.Next, int64(s.effects.logBytes)
	}
	log.Next, log.Last = log.Next+uint64(len(chunks)), lastTime(chunks[len(chunks)-1])
	log.Oldest = cmp.Or(log.Oldest, s.Clock)
}

func (s *Session) trimLog(first uint64) {
	if first > s.Log.First {
		s.Log.First, s.effects.TrimLog = first, true
	}
}

// chunk returns a chunk, committed or not. It is nil if it is gone or was never written, and unless loaded is set, unknown.
func (s *Session) chunk(number uint64) (chunk *schema.Chunk, loaded bool) {
	switch {
	case number < s.Log.First || number >= s.Log.Next+uint64(len(s.effects.Chunks)):
		return nil, true
	case number >= s.Log.Next:
		return s.effects.Chunks[number-s.Log.Next], true
	}
	return lookUp(s.loaded.Chunks, number, &s.needs.Chunks)
}

// streamed returns, as a reply, the text that the log has of the running attempt.
func (s *Session) streamed() *schema.Reply {
	if s.Log.Deltas == nil {
		return nil
	}
	var segments [][]string
	for number := max(s.Run.FirstChunk, s.Log.First); number <= s.openChunk(); number++ {
		chunk, _ := s.chunk(number)
		for _, event := range chunk.GetEvents() {
			if event.Type == EventDelta && event.Run == s.Run.Id && event.Attempt == s.Run.Attempt {
				segments = append(segments, make([][]string, max(int(event.Segment)+1-len(segments), 0))...)
				segments[event.Segment] = append(segments[event.Segment], event.Text)
			}
		}
	}
	reply := &schema.Reply{}
	for _, parts := range segments {
		reply.Segments = append(reply.Segments, strings.Join(parts, ""))
	}
	return reply
}
