package redisq_test

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// TestTheQueueAgreesWithItsModel plays random sequences on both. The flags
// -rapid.checks and -rapid.seed ask for more sequences or for others.
func TestTheQueueAgreesWithItsModel(t *testing.T) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "15", "rapid.nofailfile": "true"}
	if testredis.Real() {
		defaults["rapid.checks"] = "200"
	}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	addr := testredis.Addr(t)
	rapid.Check(t, func(t *rapid.T) {
		rdb := redis.NewClient(&redis.Options{Addr: addr})
		if err := errors.Join(rdb.FlushAll(t.Context()).Err(), rdb.Close()); err != nil {
			t.Fatal(err)
		}
		r := openRig(t, addr)
		s := &sequence{rig: r, draws: t, model: model{paused: map[string]bool{}}, worker: r.work(impatient)}
		t.Repeat(map[string]func(*rapid.T){"step": s.step})
		s.windUp()
	})
}

// sequence applies each step to both the queue and the model.
type sequence struct {
	*rig
	draws  *rapid.T
	model  model
	worker *worker
	turn   *turn
}

// pick draws one of the choices; repeating one makes it likelier.
func pick[T any](s *sequence, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(s.draws, label)
}

func (s *sequence) step(*rapid.T) {
	steps := []string{"send", "send", "send", "send", "send", "command", "abort", "pause", "forget"}
	if s.model.run != nil && s.model.run.active {
		steps = append(steps, "take", "take", "take", "hand back", "accept", "end", "end", "end")
	}
	switch pick(s, "step", steps...) {
	case "send":
		s.sendMessage()
	case "command":
		s.sendCommand()
	case "abort":
		s.abortSomething()
	case "pause":
		lane := pick(s, "lane", "main", "main", "main", "side")
		s.setPaused(lane, !s.model.paused[lane])
	case "forget":
		s.dropCache()
	case "take":
		s.boundary()
	case "hand back":
		s.handBack()
	case "accept":
		s.model.run.accepts = !s.model.run.accepts
		s.ok(s.turn.AcceptSteering(s.ctx, s.model.run.accepts))
	case "end":
		s.endAttempt(pick(s, "ending", endSuccess, endSuccess, endSuccess, endRetry, endRetry, endError, endPostpone, endDeath, endShutdown))
	}
	s.settle()
}

func (s *sequence) drawOwner() string { return pick(s, "owner", "", "", "ana", "ana", "bo") }

func (s *sequence) drawSettings() modes.Settings {
	return modes.Settings{
		Mode: pick(s, "mode", "", "", modes.Steer, modes.Collect, modes.Collect, modes.Queue, modes.SteerBacklog, modes.Followup, modes.Interrupt),
		Cap:  pick(s, "cap", 0, 0, 1, 2, 3),
		Drop: pick(s, "drop", "", "", modes.DropSummarize, modes.DropOld, modes.DropNew),
	}
}

func queueCommand(settings modes.Settings) string {
	text := "/queue debounce:0 " + string(settings.Mode)
	if settings.Cap > 0 {
		text += fmt.Sprint(" cap:", settings.Cap)
	}
	if settings.Drop != "" {
		text += fmt.Sprint(" drop:", settings.Drop)
	}
	return text
}

func (s *sequence) sendMessage() {
	quirk := pick(s, "quirk", "", "", "", "", "", "", "", "", "thread", "thread", "scope", "lane", "/steer", "/steer", "inline", "if idle", "fragile", "duplicate")
	if quirk == "duplicate" && len(s.model.messages) > 0 {
		m := s.drawMessage(s.model.messages)
		receipt := s.send(m.id, as(modes.Interrupt))
		s.equal("duplicate", []any{receipt.Duplicate, receipt.State}, []any{true, m.state})
		return
	}
	m := &modelMessage{id: fmt.Sprint("m", len(s.sessions)), owner: s.drawOwner(), lane: "main"}
	settings := s.drawSettings()
	sent := redisq.Message{Session: chat, ID: m.id, Text: m.id, Queue: settings, IfIdle: quirk == "if idle"}
	switch quirk {
	case "thread":
		m.thread = "other"
	case "scope":
		m.scope = "other"
	case "lane":
		m.lane = "side"
	case "/steer":
		m.explicit, sent.Text = true, "/steer "+m.id
	case "inline":
		sent.Text, sent.Queue = queueCommand(settings)+" "+m.id, modes.Settings{}
	case "fragile":
		m.fragile, sent.OnLost = true, redisq.OnLostFail
	}
	sent.Owner, sent.Route.Thread, sent.Scope, sent.Lane = m.owner, m.thread, m.scope, m.lane
	s.sessions[m.id] = chat
	_, err := s.Send(s.ctx, sent)
	s.fails(err, s.model.send(m, settings, sent.IfIdle))
}

func (s *sequence) drawMessage(messages []*modelMessage) *modelMessage {
	return messages[len(messages)-1-rapid.IntRange(0, len(messages)-1).Draw(s.draws, "nth latest")]
}

func (s *sequence) sendCommand() {
	switch text := pick(s, "command", "/queue", "/queue", "/queue", "/queue reset", "/stop"); text {
	case "/queue":
		settings, stored := s.drawSettings(), &s.model.stored
		s.command(queueCommand(settings))
		stored.Mode, stored.Cap, stored.Drop = cmp.Or(settings.Mode, stored.Mode), cmp.Or(settings.Cap, stored.Cap), cmp.Or(settings.Drop, stored.Drop)
	case "/queue reset":
		s.command(text)
		s.model.stored = modes.Settings{}
	case "/stop":
		owner := s.drawOwner()
		_, err := s.model.abort(modelRequester{name: owner}, "")
		s.equal("/stop allowed", s.command(text, by(owner)).OK, err == nil)
	}
}

func (s *sequence) abortSomething() {
	request := redisq.AbortRequest{Session: chat, Requester: s.drawOwner(), Admin: pick(s, "admin", false, false, true)}
	if len(s.model.messages) > 0 && pick(s, "by id", true, true, true, false) {
		request.ID = s.drawMessage(s.model.messages).id
	}
	result, err := s.Abort(s.ctx, request)
	aborted, want := s.model.abort(modelRequester{request.Requester, request.Admin}, request.ID)
	s.fails(err, want)
	s.equal("aborted", result.Aborted, aborted)
}

func (s *sequence) setPaused(lane string, paused bool) {
	s.model.paused[lane] = paused
	s.updateLane(lane, redisq.LaneUpdate{Paused: &paused})
}

// dropCache has the next call decode everything from Redis, as after a failover. That must change nothing.
func (s *sequence) dropCache() {
	for _, ledger := range s.rdb.Keys(s.ctx, "*}:ledger").Val() {
		s.ok(s.rdb.HSet(s.ctx, ledger, "stamp", rand.Text()).Err())
	}
}

func (s *sequence) boundary() { s.turn.take(modelIDs(s.model.take())...) }

func (s *sequence) handBack() {
	run := s.model.run
	if held := without(run.seen, run.handedBack); len(held) > 0 {
		m := s.drawMessage(held)
		run.handedBack = append(run.handedBack, m)
		s.turn.HandBack(m.id)
	}
}

func (s *sequence) endAttempt(how modelEnding) {
	switch how {
	case endSuccess:
		s.turn.finish()
	case endError:
		s.turn.fail(errTool)
	case endRetry:
		s.turn.retry()
	case endPostpone:
		s.turn.fail(redisq.Postpone(errTool, 0))
	case endShutdown:
		s.worker.drains()
		s.turn.stops(cmp.Or(s.model.run.stopping, redisq.ErrShutdown))
		s.worker.exits()
		s.worker = s.work(impatient)
	case endDeath:
		s.worker.dies()
		s.worker = s.work(impatient)
		s.until("the run is recovered", func() bool { return !s.turn.holdsFence() })
	}
	s.model.endAttempt(how)
}

// settle waits for the turn that the model predicts, then compares the two.
func (s *sequence) settle() {
	if s.model.start() {
		run := s.model.run
		s.turn = s.next(modelIDs(run.turn)...)
		s.equal("kind and attempt", []any{s.turn.Kind, s.turn.Attempt}, []any{run.kind, run.attempt})
		unfinished := where(run.seen, func(m *modelMessage) bool { return !m.state.Final() })
		s.list("earlier steers", idsOf(s.turn.Steers), modelIDs(unfinished)...)
	}
	session, run := s.session(chat), s.model.run
	s.equal("has a run", session.Run != nil, run != nil)
	if run != nil {
		s.equal("run is active, stopping", []bool{session.Run.Active, session.Run.Stopping != ""}, []bool{run.active, run.stopping != nil})
		if run.stopping != nil {
			s.turn.cancelled(run.stopping)
		}
	}
	got := pluck(session.Waiting, func(p redisq.Pending) string { return fmt.Sprint(p.ID, " ", p.Mode, " ", p.Summarized) })
	want := pluck(s.model.waiting, func(m *modelMessage) string { return fmt.Sprint(m.id, " ", m.mode, " ", m.folded) })
	s.list("waiting", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

// windUp runs what is left and compares every final state.
func (s *sequence) windUp() {
	for _, lane := range []string{"main", "side"} {
		s.setPaused(lane, false)
		s.settle()
	}
	for s.model.run != nil {
		s.endAttempt(endSuccess)
		s.settle()
	}
	var failed []string
	for _, m := range s.model.messages {
		status := s.status(m.id)
		s.equal("state and summarized of "+m.id, []any{status.State, status.Summarized}, []any{m.state, m.folded && m.state != redisq.Cancelled})
		if m.state == redisq.Failed {
			failed = append(failed, m.id)
		}
	}
	s.list("dead letters", slices.Sorted(slices.Values(s.dead())), slices.Sorted(slices.Values(failed))...)
	for _, name := range []string{"main", "side"} {
		// A dead worker's slots are freed a call after its runs are recovered.
		s.until("the slots of "+name+" are free", func() bool { return s.lane(name).Active == 0 })
		lane := s.lane(name)
		s.equal("ready and depth of "+name, []int{lane.Ready, lane.Depth}, []int{0, 0})
	}
}
