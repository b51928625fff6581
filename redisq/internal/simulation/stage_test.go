package simulation

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/session"
)

// A stage is a world in which a test makes every choice. No notice arrives on it, and no handler does anything unbidden.
type stage struct {
	*world
	t      *testing.T
	client *process
}

// newStage returns a stage whose history is held to the promises when the test ends.
func newStage(t *testing.T, shards int) *stage {
	t.Parallel()
	s := &stage{world: newWorld(t.Context(), newServer(t), shards, retaining(time.Hour)), t: t}
	s.client = s.newProcess(1)
	t.Cleanup(func() {
		if _, err := check(s.history, terms{forgets: true, evicts: true, mixes: true}); err != nil {
			t.Error(err)
		}
	})
	return s
}

// roundTrip sees one call through.
func (l *link) roundTrip() {
	for l.move() && l.call != nil {
	}
}

// move has the process take its first possible step.
func (p *process) move() bool {
	if len(p.todo) == 0 {
		return slices.ContainsFunc(p.links, (*link).move)
	}
	next := p.todo[0]
	p.todo = p.todo[1:]
	next()
	return true
}

// rest lets a process do all that it can.
func (s *stage) rest(p *process) {
	s.t.Helper()
	for moves := 0; p.move(); moves++ {
		if moves == 500 {
			s.t.Fatalf("%s never comes to rest", p.name)
		}
	}
}

func followup(id string) message {
	return message{id: id, lane: "cron", settings: modes.Settings{Mode: modes.Followup}}
}

func (s *stage) send(key string, messages ...message) {
	for _, m := range messages {
		s.client.send(key, m)
	}
	s.rest(s.client)
}

// worker starts a worker, which claims what it can.
func (s *stage) worker(lease time.Duration) *worker {
	k := s.newWorker(lease, 8, 1, func(*attempt) {})
	s.rest(k.process)
	return k
}

// renew lets a worker catch up with what a heartbeat tells it.
func (s *stage) renew(k *worker) {
	k.heartbeat()
	s.rest(k.process)
}

func (s *stage) complete(k *worker, key string) {
	k.attempts[key].finish(session.Outcome{State: session.Completed})
	s.rest(k.process)
}

// apply has the client apply an input, and returns its result.
func (s *stage) apply[T any](key string, input func(*session.Session) T) (result T) {
	s.client.controls[s.client.shardOf(key)].apply(key, nil, input, func(r T) { result = r })
	s.rest(s.client)
	return result
}

func (s *stage) expect(what string, got, want any) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (s *stage) expectState(key, id, state string) {
	s.t.Helper()
	s.expect("the state of "+id, s.apply(key, func(state *session.Session) string { return state.Status(id).GetState() }), state)
}

// expectTurn takes no ids for no run.
func (s *stage) expectTurn(k *worker, key string, ids ...string) {
	s.t.Helper()
	var turn []string
	if a := k.attempts[key]; a != nil {
		turn = a.turn
	}
	s.expect("the turn of "+k.name, turn, ids)
}

// facts returns those of one type.
func (s *stage) facts[T fact]() (found []T) {
	for _, e := range s.history {
		if f, ok := e.fact.(T); ok {
			found = append(found, f)
		}
	}
	return found
}

func (s *stage) key(name string) string { return s.direct.Shards[0].Prefix + name }

// expireAll lets every retention pass.
func (s *stage) expireAll(k *worker) {
	s.wait(2 * time.Hour)
	s.renew(k)
	s.expect("heads", s.server.HLen(s.ctx, s.key("heads")).Val(), int64(0))
}

var admin = session.Requester{Admin: true}
