package store

import (
	"strings"
	"time"

	"github.com/laneq/laneq/redisq/internal/transport"
)

// Notices has a function for each kind of notice that a worker or a deliverer wants to hear. None may block.
type Notices struct {
	// Ready counts a lane's ready sessions on a shard.
	Ready func(shard int, lane string, count int)
	// Room says that a lane that was full has a free slot.
	Room func(lane string)
	// Due gives the time until a new timer.
	Due func(shard int, in time.Duration)
	// Signal says that someone has changed a session that a worker holds.
	Signal func(shard int, holder, session string)
	// Outbox says that a destination has something due.
	Outbox func(shard int, destination string)
	// CatchUp is called whenever notices may have been missed.
	CatchUp func()
}

// WorkListener returns a listener for notices.
func (st *Store) WorkListener(n Notices) *transport.Listener {
	hear := func(payload string) {
		index, lines, _ := strings.Cut(payload, "\n")
		shard := int(atoi(index))
		if shard < 0 || shard >= len(st.Shards) {
			return // a queue of the same name in another database
		}
		for line := range strings.SplitSeq(lines, "\n") {
			kind, rest, _ := strings.Cut(line, " ")
			first, second, _ := strings.Cut(rest, " ")
			switch {
			case kind == "ready" && n.Ready != nil:
				n.Ready(shard, unescape(first), int(atoi(second)))
			case kind == "room" && n.Room != nil:
				n.Room(unescape(first))
			case kind == "due" && n.Due != nil:
				n.Due(shard, milliseconds(first))
			case kind == "signal" && n.Signal != nil:
				n.Signal(shard, first, unescape(second))
			case kind == "outbox" && n.Outbox != nil:
				n.Outbox(shard, unescape(first))
			}
		}
	}
	return &transport.Listener{Channel: st.workChannel, Hear: hear, CatchUp: n.CatchUp}
}

// EventsListener returns a listener that is told of each session with new events and, with an id, of each message that has ended.
func (st *Store) EventsListener(wake func(session, id string), catchUp func()) *transport.Listener {
	hear := func(payload string) {
		changed, ended, _ := strings.Cut(payload, "\n")
		for token := range strings.FieldsSeq(changed) {
			wake(unescape(token), "")
		}
		for pairs := strings.Fields(ended); len(pairs) >= 2; pairs = pairs[2:] {
			wake(unescape(pairs[0]), unescape(pairs[1]))
		}
	}
	return &transport.Listener{Channel: st.eventsChannel, Hear: hear, CatchUp: catchUp}
}
