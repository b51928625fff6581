package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The checker knows the promises and the history. It uses nothing of the queue's.

var errBroken = errors.New("a promise is broken")

func broken(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errBroken, fmt.Sprintf(format, args...))
}

// terms say which promises a history can be held to.
type terms struct {
	// forgets says that records, events and conversations expire within it.
	forgets bool
	// evicts says that the cap is within reach, and mixes that a session's messages may be incompatible.
	evicts, mixes bool
	// delivers says that each message has a destination.
	delivers bool
}

type checker struct {
	terms
	chats map[string]*chat
}

// A chat is what is known of a session.
type chat struct {
	messages []*tracked
	// open is the attempt that holds the fence.
	open *started
	// lastFence is the highest that has started, and lastTurn the arrival of the last message that had to wait its turn.
	lastFence int64
	lastTurn  int
	// stopped and ended have runs, and attempts the last attempt of each.
	stopped, ended map[int64]bool
	attempts       map[int64]int
	value          string
}

// A tracked is what is known of a message.
type tracked struct {
	accepted
	arrival int
	// run is the run that has it and will decide its final state.
	run   int64
	final string
	// covered says that an abort or an erasure has seen to it that it joins no other run.
	covered, erased bool
	// interrupted says that an interrupt came after it, and missed that a boundary did not take it.
	interrupted, missed bool
	// logged counts its events and deliveries by kind.
	logged map[string]int
}

// check holds a history to the promises, in the order in which Redis made it.
func check(history []entry, t terms) (*checker, error) {
	c := &checker{terms: t, chats: map[string]*chat{}}
	slices.SortStableFunc(history, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	for _, e := range history {
		if c.chats[e.key] == nil {
			c.chats[e.key] = &chat{stopped: map[int64]bool{}, ended: map[int64]bool{}, attempts: map[int64]int{}}
		}
		if err := e.check(c, c.chats[e.key]); err != nil {
			return c, fmt.Errorf("at %d, %s, %T%+v: %w", e.at, e.key, e.fact, e.fact, err)
		}
	}
	return c, nil
}

// checkEnd holds a queue that has run dry, and whose logs and outbox have been read, to what it owed.
func (c *checker) checkEnd(keys []string, totals map[string]int) error {
	count, finals := 0, map[string]int{}
	for _, key := range keys {
		for _, m := range cmp.Or(c.chats[key], &chat{}).messages {
			count, finals[m.final] = count+1, finals[m.final]+1
			switch {
			case m.final == "" && (!m.erased || !c.forgets):
				return broken("%s has no final state", m.id)
			case m.erased && m.logged["queued"] > 0:
				return broken("%s was erased, and is still in the log", m.id)
			case m.erased:
			case !c.forgets && (m.logged["queued"] != 1 || m.logged["finished"]+m.logged["removed"] != 1):
				return broken("%s has the events %v", m.id, m.logged)
			case c.delivers && m.logged["outcome"] != 1:
				return broken("%s has %d outcomes in the outbox", m.id, m.logged["outcome"])
			}
		}
	}
	ended := 0
	for _, state := range []string{"completed", "failed", "timed_out", "aborted", "cancelled", "superseded", "dropped"} {
		if ended += totals[state]; totals[state] < finals[state] {
			return broken("%d messages are %s, and the total is %d", finals[state], state, totals[state])
		}
	}
	if totals["accepted"] != count || ended != count {
		return broken("%d messages were accepted, and the totals are %v", count, totals)
	}
	return nil
}

func (s *chat) find(id string) *tracked {
	if at := slices.IndexFunc(s.messages, func(m *tracked) bool { return m.id == id }); at >= 0 {
		return s.messages[at]
	}
	return nil
}

// each stops at the first broken promise.
func (s *chat) each(ids []string, check func(*tracked) error) error {
	for _, id := range ids {
		m := s.find(id)
		if m == nil {
			return broken("%q was never accepted", id)
		}
		if err := check(m); err != nil {
			return err
		}
	}
	return nil
}

func (f accepted) check(_ *checker, s *chat) error {
	if s.find(f.id) != nil {
		return broken("the id was accepted twice")
	}
	if f.mode == "interrupt" {
		for _, m := range s.messages {
			m.interrupted = true
		}
		if s.open != nil {
			s.stopped[s.open.run] = true
		}
	}
	s.messages = append(s.messages, &tracked{accepted: f, arrival: len(s.messages) + 1, logged: map[string]int{}})
	return nil
}

func (f duplicate) check(_ *checker, s *chat) error {
	return s.each([]string{f.id}, func(*tracked) error { return nil })
}

func (f aborted) check(_ *checker, s *chat) error {
	may := func(m *tracked) bool { return f.admin || m.owner == "" || m.owner == f.requester }
	if s.stopped[f.run] = f.run != 0; s.ended[f.run] {
		return broken("the run had ended")
	}
	if f.id == "" && s.open != nil && may(s.find(s.open.turn[0])) && f.run != s.open.run {
		return broken("the run %d was not stopped", s.open.run)
	}
	for _, m := range s.messages {
		// A steer in someone else's run goes on with that run, and may be handed back.
		m.covered = m.covered || (f.id == "" || f.id == m.id) && may(m) && (m.run == 0 || m.run == f.run)
	}
	return s.each(f.cancelled, func(m *tracked) error {
		if !may(m) || m.run != 0 || m.final != "" {
			return broken("it cancelled %+v", *m)
		}
		m.final = "cancelled"
		return nil
	})
}

func (erased) check(_ *checker, s *chat) error {
	for _, m := range s.messages {
		m.covered, m.erased = true, true
	}
	for run := range s.attempts {
		s.ended[run] = true
	}
	s.open, s.value = nil, ""
	return nil
}

func (f lookedUp) check(c *checker, s *chat) error {
	m := s.find(f.id)
	switch {
	case f.state == "" && (m == nil || c.forgets):
		return nil
	case f.state == "" || m == nil:
		return broken("the record does not go with what its sender was told")
	case m.erased && f.hasReply:
		return broken("the reply outlived the erasure")
	case f.reason == "unreadable":
		return broken("the message was lost")
	case f.state != "waiting" && f.state != "running":
		return c.end(s, m, f.state, f.run)
	case m.final != "" || m.erased || m.run != 0 && f.run != m.run:
		return broken("it is %+v", *m)
	}
	return nil
}

func (f logged) check(c *checker, s *chat) error {
	return s.each(f.ids, func(m *tracked) error {
		if m.logged[f.kind]++; f.state == "" {
			return nil
		}
		return c.end(s, m, f.state, f.run)
	})
}

// end takes in a report of a message's final state, which must agree with all others and have a cause.
func (c *checker) end(s *chat, m *tracked, state string, run int64) error {
	hasCause := map[string]bool{
		"failed":     run != 0, // its attempts may have been lost before any handler began
		"aborted":    s.stopped[run] || m.erased || m.interrupted,
		"cancelled":  m.erased && m.run == 0,
		"superseded": m.interrupted && m.run == 0,
		"dropped":    c.evicts && m.run == 0,
	}
	if m.final != state && (m.final != "" || !hasCause[state]) || m.run != 0 && m.run != run {
		return broken("it is said to be %s in the run %d, and is %+v", state, run, *m)
	}
	m.final = state
	return nil
}

func (f started) check(c *checker, s *chat) error {
	holders := 0
	for _, other := range c.chats {
		if other.open != nil && other.open.lane == f.lane {
			holders++
		}
	}
	isNew := s.attempts[f.run] == 0
	switch {
	case s.open != nil:
		return broken("the fence is held by %+v", *s.open)
	case holders >= limits[f.lane]:
		return broken("the lane already has %d runs", holders)
	case f.fence <= s.lastFence || f.number <= s.attempts[f.run]:
		return broken("the fence or the attempt did not rise")
	case s.ended[f.run] || s.stopped[f.run] && !f.isStopped:
		return broken("the run had ended or been stopped")
	}
	s.open, s.lastFence, s.attempts[f.run], s.stopped[f.run] = &f, f.fence, f.number, f.isStopped
	for _, m := range s.messages {
		if m.run == f.run && !slices.Contains(f.turn, m.id) && !slices.Contains(f.steers, m.id) {
			return broken("an earlier attempt had %s", m.id)
		}
	}
	return cmp.Or(s.each(f.steers, s.steer), s.each(f.turn, func(m *tracked) error {
		if isNew && !f.isSummary && m.mode != "interrupt" {
			if m.arrival <= s.lastTurn {
				return broken("%s was overtaken", m.id)
			}
			s.lastTurn = m.arrival
		}
		return s.join(m)
	}))
}

// join gives a message to the open attempt.
func (s *chat) join(m *tracked) error {
	run := s.open.run
	if m.final != "" || m.missed || m.run != 0 && m.run != run || m.covered && m.run != run && !s.stopped[run] {
		return broken("the handler got %+v", *m)
	}
	m.run = run
	return nil
}

func (s *chat) steer(m *tracked) error {
	err := s.join(m)
	switch m.mode {
	case "steer", "queue":
	case "steer-backlog":
		m.run = 0 // a turn of its own decides its state
	default:
		return broken("%s steered in the mode %s", m.id, m.mode)
	}
	return err
}

func (s *chat) holds(fence int64) error {
	if s.open == nil || s.open.fence != fence {
		return broken("the attempt had lost its fence")
	}
	return nil
}

func (f wrote) check(_ *checker, s *chat) error { return s.holds(f.fence) }

func (f refused) check(_ *checker, s *chat) error {
	if s.holds(f.fence) == nil {
		return broken("nothing had taken the attempt's fence")
	}
	return nil
}

func (f saved) check(c *checker, s *chat) error {
	if f.was != s.value && (f.was != "" || !c.forgets) {
		return broken("the last save was %q", s.value)
	}
	s.value = f.value
	return s.holds(f.fence)
}

func (f took) check(c *checker, s *chat) error {
	if err := s.holds(f.fence); err != nil {
		return err
	}
	if err := s.each(f.ids, s.steer); err != nil || c.evicts || c.mixes || s.stopped[s.open.run] {
		return err
	}
	// What is left out here must have ended unseen, and so can never turn up in a run.
	for _, m := range s.messages {
		if m.mode == "queue" {
			break // a boundary may stop at it
		}
		m.missed = m.missed || m.mode == "steer" && m.run == 0
	}
	return nil
}

func (f finished) check(_ *checker, s *chat) error {
	if err := s.holds(f.fence); err != nil {
		return err
	}
	run, state := s.open.run, f.state
	if s.stopped[run] {
		state = "aborted"
	}
	s.open, s.ended[run] = nil, state != ""
	for _, m := range s.messages {
		switch {
		case m.run != run:
		case slices.Contains(f.handedBack, m.id) && !m.covered:
			m.run = 0
		case m.final != "":
			return broken("%s was %s already", m.id, m.final)
		default:
			m.final = state
		}
	}
	return nil
}

func (f revoked) check(c *checker, _ *chat) error {
	for _, s := range c.chats {
		if s.open != nil && s.open.holder == f.holder && s.open.shard == f.shard {
			s.open = nil
		}
	}
	return nil
}
