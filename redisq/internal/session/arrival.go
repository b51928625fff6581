package session

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
)

// An Arrival is a message, with what its sender knows of how to treat it.
type Arrival struct {
	Message *schema.Message
	// Own settings outrank the session's override, which outranks the Configured ones.
	Own, Configured modes.Settings
	// Tell says that it was sent with /steer.
	Tell, IfIdle bool
	// MaxMessages and MaxBytes bound the session's unfinished messages.
	MaxMessages, MaxBytes int
	// NoRoomInLane says that too many other lanes have work.
	NoRoomInLane bool
}

// A Refusal is why a message was not accepted.
type Refusal int

// The refusals.
const (
	Busy Refusal = iota + 1
	QueueFull
	TooManyMessages
	TooManyBytes
	TooManyLanes
	NoSuchLetter
)

// A Receipt is the result of an arrival or a command.
type Receipt struct {
	// Record is nil after a refusal.
	Record    *schema.Record
	Duplicate bool
	Refusal   Refusal
}

// Plain resolves the message as if its session had no override. It returns a count of
// unfinished messages below which the arrival is then sure to touch no other message, and
// so needs no commit: appending it is enough, and [Open] does the rest.
func (a *Arrival) Plain() (below int) {
	settings := a.resolve(modes.Settings{})
	switch {
	case a.Tell || a.Message.Notices.GetQueued():
		return 0
	case a.IfIdle || settings.Mode == modes.Interrupt:
		return 1
	}
	return min(settings.Cap, a.MaxMessages)
}

// TakesPlainArrivals reports whether [Arrival.Plain] holds for the session.
func (s *Session) TakesPlainArrivals() bool { return s.Override == nil && s.Erasure == nil }

func (a *Arrival) resolve(override modes.Settings) modes.Settings {
	settings := a.Own.Or(override).Or(a.Configured)
	a.Message.Mode, a.Message.Debounce = string(settings.Mode), Millis(*settings.Debounce)
	return settings
}

// Millis rounds up, so that a short time does not become none.
func Millis(d time.Duration) int64 {
	return d.Milliseconds() + int64(min(d%time.Millisecond, 1))
}

// Arrive takes in a message, unless the session has its id.
func (s *Session) Arrive(a Arrival) Receipt {
	if first := s.Status(a.Message.Id); first != nil || s.fault != nil {
		return Receipt{Record: first, Duplicate: true}
	}
	return s.admit(a)
}

func (s *Session) admit(a Arrival) Receipt {
	m := a.Message
	settings := a.resolve(s.OverrideSettings())
	switch {
	case a.Tell && s.canSteer(m):
		m.Mode = string(modes.Steer)
	case a.Tell, settings.Mode == modes.Interrupt && s.Run != nil && !(Requester{Name: m.Owner}).may(s.Run.Lead.Owner):
		m.Mode = string(modes.Followup)
	}
	e := &Entry{Message: m, Seq: s.LastSeq + 1, At: s.Clock, Chunk: s.openChunk(), Size: proto.Size(m)}
	isTell := a.Tell && m.Mode == string(modes.Steer)

	refusal := s.limitExceeded(a, e.Size)
	var evicted *Entry
	if refusal == 0 && !s.goesInFront(m) {
		evicted = s.overflow(settings.Cap, e, isTell)
	}
	if evicted != nil && settings.Drop == modes.DropNew {
		refusal = QueueFull
	}
	if refusal != 0 {
		return Receipt{Refusal: refusal}
	}

	s.changed = true
	s.freeID(m.Id)
	record := WaitingRecord(m)
	record.Seq, record.Accepted, record.Chunk = e.Seq, e.At, e.Chunk
	s.putRecord(m.Id, record)
	s.effects.Appended = append(s.effects.Appended, e)
	add(&s.effects.Depths, m.Lane, 1)
	add(&s.effects.Totals, TotalAccepted, 1)
	if m.Task {
		write(&s.effects.Tasks, m.Id, e.At)
	}
	s.accept(e)
	if m.Notices.GetQueued() {
		s.deliver(m, 0, &schema.Delivery{Kind: DeliveryQueued, Ids: []string{m.Id}, State: Waiting})
	}

	switch {
	case m.Mode == string(modes.Interrupt):
		s.interrupt(e)
	case evicted != nil && settings.Drop == modes.DropOld:
		s.remove(Dropped, "cap", evicted)
	case evicted != nil:
		s.fold(evicted)
	}
	if isTell {
		s.Tells = append(s.Tells, e.Seq)
	}
	s.schedule()
	return Receipt{Record: record}
}

// TotalAccepted names the counter of accepted messages.
const TotalAccepted = "accepted"

// WaitingRecord returns the record with which a message takes its id.
func WaitingRecord(m *schema.Message) *schema.Record {
	return &schema.Record{State: Waiting, Mode: m.Mode, Task: taskOf(m)}
}

func taskOf(m *schema.Message) *schema.Task {
	if !m.Task {
		return nil
	}
	return &schema.Task{Lane: m.Lane, ParentSession: m.Parent.GetSession(), ParentRun: m.Parent.GetRun()}
}

func (s *Session) limitExceeded(a Arrival, size int) Refusal {
	switch {
	case a.IfIdle && s.Unfinished > 0:
		return Busy
	case s.Unfinished >= int64(a.MaxMessages):
		return TooManyMessages
	case s.Bytes+int64(size) > int64(a.MaxBytes):
		return TooManyBytes
	case a.NoRoomInLane:
		return TooManyLanes
	}
	return 0
}

func (s *Session) goesInFront(m *schema.Message) bool {
	return s.Unfinished == 0 || m.Mode == string(modes.Interrupt)
}

// accept lists a message that is in the inbox. It is all that a plain arrival does.
func (s *Session) accept(e *Entry) {
	if s.goesInFront(e.Message) {
		s.Front = append(s.Front, e.Seq)
	} else {
		s.wait(e)
	}
	s.Unfinished, s.Bytes = s.Unfinished+1, s.Bytes+int64(e.Size)
	s.LastSeq, s.Accepted, s.Born = e.Seq, s.Clock, cmp.Or(s.Born, e.At)
	s.LastTenant, s.Deleted = cmp.Or(e.Tenant, s.LastTenant), false
	s.log(&schema.Event{Type: EventQueued, At: e.At, Ids: []string{e.Id}, Seq: e.Seq})
}

func (s *Session) wait(e *Entry) {
	if len(s.Backlog) == 0 {
		s.Alike, s.Window = true, 0
	}
	s.Alike, s.Window = s.Alike && e.Lane == s.Lane && e.Tenant == s.Tenant && e.Parent == nil, max(s.Window, e.Debounce)
	s.Backlog = set(s.Backlog).with(e.Seq)
	if steers(e.Message) {
		s.Steerable = set(s.Steerable).with(e.Seq)
	}
}

// unlist takes a message out of whichever list it waits in.
func (s *Session) unlist(seq uint64) {
	s.Front, s.Folded, s.Tells = without(s.Front, seq), without(s.Folded, seq), without(s.Tells, seq)
	s.Backlog, s.Steerable = set(s.Backlog).without(seq), set(s.Steerable).without(seq)
}

func (s *Session) isWaiting(seq uint64) bool {
	return set(s.Backlog).has(seq) || slices.Contains(s.Front, seq) || slices.Contains(s.Folded, seq)
}

// overflow returns the oldest message that counts toward the cap, or nil if there is room for the arrival.
// The first steers on offer, up to as many again as the cap, do not count.
func (s *Session) overflow(limit int, arrival *Entry, isTell bool) *Entry {
	excess := set(s.Backlog).len() + 1 - limit
	if excess <= 0 {
		return nil
	}
	var spared set
	count := 0
	offers, blocked := s.offers(limit)
	for _, e := range offers {
		spared, count = spared.with(e.Seq), count+1
	}
	if count < limit && steers(arrival.Message) && s.canSteer(arrival.Message) && (isTell || !blocked) {
		count++
	}
	if count < excess {
		for seq := range set(s.Backlog).all() {
			if !spared.has(seq) {
				return s.entry(seq)
			}
		}
	}
	return nil
}

const maxFolded = 100

// fold sets a message aside for a summary.
func (s *Session) fold(e *Entry) {
	s.Backlog, s.Tells = set(s.Backlog).without(e.Seq), without(s.Tells, e.Seq)
	at, _ := slices.BinarySearch(s.Folded, e.Seq)
	s.Folded = slices.Insert(s.Folded, at, e.Seq)
	s.log(&schema.Event{Type: EventSummarized, Ids: []string{e.Id}})
	if len(s.Folded) > maxFolded {
		s.remove(Dropped, "summary_full", s.entry(s.Folded[0]))
	}
}
