package session

import (
	"slices"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
)

// The kinds of turn, beside one plain message.
const (
	TurnCollect = "collect"
	TurnSummary = "summary"
)

// claim starts an attempt: at the next turn, or at the run again. It starts none if an
// arrival has restarted the debounce since the session became ready.
func (s *Session) claim(c Claim) {
	s.Advance(c.Micros / 1000)
	waitingSince := s.Since
	if s.Run == nil {
		first, due := s.next()
		if first == nil || due > s.Clock || first.Lane != s.Lane {
			s.schedule()
			return
		}
		s.Run, waitingSince = s.formTurn(first), first.At
	}
	run := s.Run
	s.LastFence = max(c.Micros, s.LastFence+1)
	if run.Attempt == 0 {
		run.Id, run.Started = s.LastFence, s.Clock
	}
	run.Attempt, run.Fence, run.Holder = run.Attempt+1, s.LastFence, c.Holder
	run.Waited, run.FirstChunk = max(s.Clock-waitingSince, 0), s.openChunk()
	s.enter(Running)

	input, _ := s.Inputs()
	if slices.ContainsFunc(input, func(e *Entry) bool { return e.Lost }) {
		s.conclude(Failed, reasonUnreadable, nil)
		return
	}
	ids := idsOf(input)
	s.logRun(&schema.Event{Type: EventStarted, Ids: ids, Lane: s.Lane, Waited: run.Waited})
	if run.Lead.Notices.GetStarted() {
		s.deliver(run.Lead, run.Id, &schema.Delivery{Kind: DeliveryStarted, Ids: ids, State: InRun})
	}
}

func (s *Session) formTurn(first *Entry) *schema.Run {
	mergesWithFirst := func(e *Entry) bool { return e.Owner == first.Owner && compatible(e.Message, first.Message) && !e.Lost }
	run, turn := &schema.Run{Lead: first.Message}, set{first.Seq, first.Seq}
	switch {
	case len(s.Front) > 0:
	case len(s.Folded) > 0:
		run.Kind = TurnSummary
		for _, e := range s.entries(s.Folded) {
			if mergesWithFirst(e) {
				turn = turn.with(e.Seq)
			}
		}
	case first.Mode == string(modes.Collect):
		for seq := range set(s.Backlog).all() {
			if e := s.entry(seq); e.Message != blank && (e.Mode != string(modes.Collect) || !mergesWithFirst(e)) {
				break
			}
			turn = turn.with(seq)
			if len(s.needs.Entries) > len(s.loaded.Entries) {
				break // the batch may end soon, so each load only doubles what is known
			}
		}
		if turn.len() > 1 {
			run.Kind = TurnCollect
		}
	}
	for seq := range turn.all() {
		s.unlist(seq)
	}
	run.Turn = turn
	return run
}

// envelope returns what the rules need of a run's first message, which is all that a snapshot keeps of it.
func envelope(m *schema.Message) *schema.Message {
	return &schema.Message{
		Id: m.Id, Owner: m.Owner, Scope: m.Scope, Route: m.Route, Lane: m.Lane, Tenant: m.Tenant, Deliver: m.Deliver, Notices: m.Notices,
	}
}

// Inputs returns the run's turn and then the steers that it has taken, and how many of them are the turn.
func (s *Session) Inputs() (entries []*Entry, inTurn int) {
	run := s.Run
	inTurn = set(run.Turn).len()
	entries = make([]*Entry, 0, inTurn+len(run.Steers))
	for seq := range set(run.Turn).all() {
		entries = append(entries, s.entry(seq))
	}
	for _, seq := range run.Steers {
		if !set(run.Copies).has(seq) || s.isWaiting(seq) {
			entries = append(entries, s.entry(seq))
		}
	}
	return entries, inTurn
}

// members returns the messages whose final state the run decides, in the order in which it got them.
func (s *Session) members() []*Entry {
	entries, _ := s.Inputs()
	return slices.DeleteFunc(entries, func(e *Entry) bool { return set(s.Run.Copies).has(e.Seq) })
}

func (s *Session) isMember(seq uint64) bool {
	run := s.Run
	return run != nil && (set(run.Turn).has(seq) || slices.Contains(run.Steers, seq) && !set(run.Copies).has(seq))
}

// RunIDs returns the ids of the run's messages.
func (s *Session) RunIDs() []string { return idsOf(s.members()) }

func idsOf(entries []*Entry) []string {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.Id
	}
	return ids
}

// HeldBy reports whether a worker's attempt holds the fence. Every input of a run is guarded by this.
func (s *Session) HeldBy(holder string, fence int64) bool {
	return s.Phase == Running && s.Run.Holder == holder && s.Run.Fence == fence
}

// Emit records that the run is alive, what it is in, and its deltas and tool events.
func (s *Session) Emit(activity string, events []*schema.Event) {
	s.changed, s.Run.Activity, s.Run.Progress = true, activity, s.Clock
	for _, event := range events {
		if s.effects.chunkBytes+len(event.Text) > maxChunkBytes {
			s.splitChunk()
		}
		if event.Type == EventDelta && s.Log.Deltas == nil {
			s.Log.Deltas = &schema.Deltas{From: s.openChunk()}
		}
		event.At = 0 // the input may have been tried before
		s.logRun(event)
	}
}

// Load returns a value of the store, and the messages of this run that it contains.
func (s *Session) Load(name string) (value string, ids []string) {
	if saved := s.saved(name); saved != nil {
		ids = slices.Clone(saved.Ids)
	}
	for _, w := range slices.Backward(s.effects.Values) {
		if w.Key == name {
			return w.Value, ids
		}
	}
	if s.HasStore {
		value, _ = lookUp(s.loaded.Values, name, &s.needs.Values)
		s.fault = s.loaded.Err
	}
	return value, ids
}

// Save stores a value, and notes further messages that it contains. An empty value is deleted.
func (s *Session) Save(name, value string, ids []string) {
	s.changed, s.HasStore = true, s.HasStore || value != ""
	write(&s.effects.Values, name, value)
	saved := s.saved(name)
	switch {
	case value == "":
		s.Run.Saved = slices.DeleteFunc(s.Run.Saved, func(other *schema.Saved) bool { return other == saved })
	case saved != nil:
		saved.Ids = union(saved.Ids, ids)
	case len(ids) > 0:
		s.Run.Saved = append(s.Run.Saved, &schema.Saved{Name: name, Ids: union(nil, ids)})
	}
}

func (s *Session) saved(name string) *schema.Saved {
	for _, saved := range s.Run.Saved {
		if saved.Name == name {
			return saved
		}
	}
	return nil
}

func union(list, more []string) []string {
	known := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(list, more), func(id string) bool {
		repeated := known[id]
		known[id] = true
		return repeated
	})
}
