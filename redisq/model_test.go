package redisq_test

import (
	"cmp"
	"slices"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// model is one session as the documentation describes it, with no Redis, no
// clock and no concurrency. It shares no logic with the queue.
type model struct {
	messages []*modelMessage // all that were accepted
	waiting  []*modelMessage // in arrival order
	run      *modelRun
	stored   modes.Settings
	paused   map[string]bool
}

type modelMessage struct {
	id, owner, thread, scope, lane string
	mode                           modes.Mode
	state                          redisq.State
	order                          int
	fragile                        bool // must not be repeated
	explicit                       bool // sent with /steer
	front                          bool // an idle arrival or an interrupt
	folded                         bool
	kept                           bool // a steer-backlog message that a run has seen
}

type modelRun struct {
	kind              redisq.TurnKind
	turn, steers      []*modelMessage
	seen              []*modelMessage // steers and backlog copies, as taken
	handedBack        []*modelMessage
	attempt, failures int
	active, accepts   bool
	stopping          error
	abortCovers       []*modelMessage // steers that stay aborted when handed back
}

func (m *modelMessage) compatible(other *modelMessage) bool {
	return m.thread == other.thread && m.scope == other.scope && m.lane == other.lane
}

func (m *modelMessage) mergesWith(other *modelMessage) bool {
	return m.compatible(other) && m.owner == other.owner
}

func (m *modelMessage) steers() bool {
	return m.mode == modes.Steer || m.mode == modes.Queue || m.mode == modes.SteerBacklog
}

// modelRequester says whose work someone may cancel.
type modelRequester struct {
	name  string
	admin bool
}

func (r modelRequester) may(m *modelMessage) bool {
	return r.admin || m.owner == "" || m.owner == r.name
}

func where(list []*modelMessage, holds func(*modelMessage) bool) []*modelMessage {
	return slices.DeleteFunc(slices.Clone(list), func(m *modelMessage) bool { return !holds(m) })
}

func without(list, gone []*modelMessage) []*modelMessage {
	return where(list, func(m *modelMessage) bool { return !slices.Contains(gone, m) })
}

func modelIDs(list []*modelMessage) []string {
	return pluck(list, func(m *modelMessage) string { return m.id })
}

// leave takes messages out of the waiting line, into this state.
func (s *model) leave(state redisq.State, messages ...*modelMessage) {
	s.waiting = without(s.waiting, messages)
	for _, m := range messages {
		m.state = state
	}
}

func (s *model) idle() bool { return s.run == nil && len(s.waiting) == 0 }

func (s *model) steerable(m *modelMessage) bool {
	run := s.run
	return run != nil && run.active && run.accepts && run.stopping == nil && m.compatible(run.turn[0])
}

// offered lists the steers that the run could take now.
func (s *model) offered() (offer []*modelMessage) {
	blocked := false
	for _, m := range s.waiting {
		switch {
		case m.kept:
		case m.steers() && s.steerable(m) && !m.folded && (m.explicit || !blocked):
			offer = append(offer, m)
		case s.run != nil && m.steers() && m.thread == s.run.turn[0].thread:
			blocked = true
		}
	}
	return offer
}

// send takes in a message under its own settings.
func (s *model) send(m *modelMessage, own modes.Settings, ifIdle bool) error {
	if ifIdle && !s.idle() {
		return redisq.ErrBusy
	}
	m.mode = cmp.Or(own.Mode, s.stored.Mode, modes.Steer)
	m.state, m.order, m.front = redisq.Waiting, len(s.messages), s.idle()
	sender := modelRequester{name: m.owner}
	switch {
	case m.explicit && s.steerable(m):
		m.mode = modes.Steer
	case m.explicit:
		m.mode, m.explicit = modes.Followup, false
	case m.mode == modes.Interrupt && s.run != nil && !sender.may(s.run.turn[0]):
		m.mode = modes.Followup
	case m.mode == modes.Interrupt:
		m.front = true
		s.leave(redisq.Superseded, where(s.waiting, func(w *modelMessage) bool { return w.front && sender.may(w) })...)
		if s.run != nil {
			s.stop(redisq.ErrInterrupted)
		}
	}
	s.waiting = append(s.waiting, m)
	if !m.front && !s.makeRoom(cmp.Or(own.Cap, s.stored.Cap, 20), cmp.Or(own.Drop, s.stored.Drop, modes.DropSummarize)) {
		s.leave("", m)
		return redisq.ErrQueueFull
	}
	s.messages = append(s.messages, m)
	return nil
}

func (s *model) makeRoom(limit int, drop modes.Drop) bool {
	spared := s.offered()
	spared = spared[:min(limit, len(spared))]
	counted := where(without(s.waiting, spared), func(m *modelMessage) bool { return !m.front && !m.folded })
	if len(counted) <= limit {
		return true
	}
	switch drop {
	case modes.DropOld:
		s.leave(redisq.Dropped, counted[0])
	case modes.DropSummarize:
		counted[0].folded = true
	}
	return drop != modes.DropNew
}

func (s *model) nextTurn() (redisq.TurnKind, []*modelMessage) {
	if front := where(s.waiting, func(m *modelMessage) bool { return m.front }); len(front) > 0 {
		return redisq.TurnMessage, front[:1]
	}
	if folded := where(s.waiting, func(m *modelMessage) bool { return m.folded }); len(folded) > 0 {
		return redisq.TurnSummary, where(folded, folded[0].mergesWith)
	}
	head, n := s.waiting[0], 1
	for head.mode == modes.Collect && n < len(s.waiting) && s.waiting[n].mode == modes.Collect && head.mergesWith(s.waiting[n]) {
		n++
	}
	if n > 1 {
		return redisq.TurnCollect, s.waiting[:n:n]
	}
	return redisq.TurnMessage, s.waiting[:1:1]
}

// start begins the attempt that is due, if any.
func (s *model) start() bool {
	if s.idle() {
		return false
	}
	run := s.run
	if run == nil {
		run = new(modelRun)
		run.kind, run.turn = s.nextTurn()
	}
	if run.active || s.paused[run.turn[0].lane] {
		return false
	}
	s.run = run
	s.leave(redisq.Running, run.turn...)
	run.attempt++
	run.active, run.accepts = true, true
	return true
}

// take is a boundary.
func (s *model) take() (taken []*modelMessage) {
	singles := 0
	for _, m := range s.offered() {
		if m.mode == modes.Queue {
			singles++
		}
		if singles > 1 && !m.explicit {
			continue
		}
		taken, m.explicit = append(taken, m), false
		if m.kept = m.mode == modes.SteerBacklog; !m.kept {
			s.leave(redisq.Running, m)
			s.run.steers = append(s.run.steers, m)
		}
	}
	s.run.seen = append(s.run.seen, taken...)
	return taken
}

func (s *model) stop(cause error) {
	if s.run.stopping == nil {
		s.run.stopping = cause
	}
	if !s.run.active {
		s.end(redisq.Aborted)
	}
}

// abort returns whether anything was stopped. An empty id means everything.
func (s *model) abort(requester modelRequester, id string) (bool, error) {
	named := func(m *modelMessage) bool { return id == "" || m.id == id }
	waiting := where(s.waiting, named)
	cancelled := where(waiting, requester.may)
	s.leave(redisq.Cancelled, cancelled...)
	run := s.run
	inRun := run != nil && slices.ContainsFunc(slices.Concat(run.turn, run.steers), named)
	switch {
	case inRun && requester.may(run.turn[0]):
		run.abortCovers = append(run.abortCovers, where(run.steers, func(m *modelMessage) bool {
			return m.id == id || id == "" && requester.may(m)
		})...)
		s.stop(redisq.ErrAborted)
		return true, nil
	case len(cancelled) == 0 && (inRun || len(waiting) > 0):
		return false, redisq.ErrForbidden
	}
	return len(cancelled) > 0, nil
}

// modelEnding is a way in which an attempt ends.
type modelEnding string

const (
	endSuccess  modelEnding = "success"
	endError    modelEnding = "error"
	endRetry    modelEnding = "retry"
	endPostpone modelEnding = "postpone"
	endShutdown modelEnding = "shutdown"
	endDeath    modelEnding = "death"
)

func (s *model) endAttempt(how modelEnding) {
	run := s.run
	if how != endDeath { // a dead worker's hand-backs die with it
		s.handBack(without(run.handedBack, run.abortCovers))
	}
	run.active, run.handedBack = false, nil
	if how == endRetry || how == endDeath {
		run.failures++
	}
	fragile := slices.ContainsFunc(slices.Concat(run.turn, run.steers), func(m *modelMessage) bool { return m.fragile })
	switch {
	case run.stopping != nil:
		s.end(redisq.Aborted)
	case how == endSuccess:
		s.end(redisq.Completed)
	case how == endError, run.failures == 3, fragile && (how == endDeath || how == endShutdown):
		s.end(redisq.Failed)
	}
}

func (s *model) handBack(steers []*modelMessage) {
	for _, m := range steers {
		m.kept = false
		if slices.Contains(s.run.steers, m) {
			m.state = redisq.Waiting
			s.waiting = append(s.waiting, m)
		}
	}
	s.run.steers, s.run.seen = without(s.run.steers, steers), without(s.run.seen, steers)
	slices.SortFunc(s.waiting, func(a, b *modelMessage) int { return a.order - b.order })
}

func (s *model) end(state redisq.State) {
	s.leave(state, slices.Concat(s.run.turn, s.run.steers)...)
	s.run = nil
}
