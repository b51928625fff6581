package simulation

import (
	"fmt"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/slots"
	"github.com/laneq/laneq/redisq/internal/store"
)

// An attempt is what a handler has of its run.
type attempt struct {
	started
	worker *worker
	link   *link
	pool   *slots.Pool
	slot   *slots.Lane
	key    string
	taken  []*session.Entry
	saves  int
	// stopped says that its context would have been cancelled.
	stopped bool
}

func idsOf(entries []*session.Entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.Id)
	}
	return ids
}

// begin works out the turn of a session that the worker has claimed, and calls the handler.
func (k *worker) begin(l *link, pool *slots.Pool, slot *slots.Lane, key string) {
	var a *attempt
	l.Peek(key, &store.Change{
		Step: func(s *session.Session) {
			run := s.Run
			if a = nil; run.GetHolder() != k.name || s.Lane != slot.Name {
				s.Touch()
				return
			}
			entries, inTurn := s.Inputs()
			turn, steers := entries[:inTurn:inTurn], entries[inTurn:]
			a = &attempt{worker: k, link: l, pool: pool, slot: slot, key: key, taken: steers, stopped: run.Stop != "", started: started{
				holder: k.name, shard: l.Shard.Index, lane: slot.Name, run: run.Id, fence: run.Fence, number: int(run.Attempt),
				isSummary: run.Kind == session.TurnSummary, isStopped: run.Stop != "", turn: idsOf(turn), steers: idsOf(steers),
			}}
		},
		Done: func(err error) {
			earlier := k.attempts[key]
			if k.world.must(err); a == nil || earlier != nil && earlier.fence == a.fence {
				l.Unpin(key)
				pool.Release(slot, true)
				return
			}
			k.attempts[key] = a
			l.note(key, a.started)
			k.later(func() { k.handler(a) })
		},
	})
}

// step applies an input if the attempt has the fence, notes the fact that it returns, and then goes on.
func (a *attempt) step(change *store.Change, input func(*session.Session) fact, then func()) {
	a.link.apply(a.key, change, func(s *session.Session) fact {
		if !s.HeldBy(a.holder, a.fence) {
			return refused{a.fence}
		}
		return input(s)
	}, func(f fact) {
		_, isRefused := f.(refused)
		a.stopped = a.stopped || isRefused
		a.link.note(a.key, f)
		then()
	})
}

func (a *attempt) take(then func()) {
	var taken []*session.Entry
	a.step(nil, func(s *session.Session) fact {
		taken = s.Take(1, false).Entries
		return took{a.fence, idsOf(taken)}
	}, func() {
		a.taken = append(a.taken, taken...)
		then()
	})
}

// save replaces a value in the store, and notes what it was.
func (a *attempt) save(then func()) {
	a.saves++
	value := fmt.Sprint(a.fence, "/", a.saves)
	a.step(nil, func(s *session.Session) fact {
		was, _ := s.Load("conversation")
		s.Save("conversation", value, a.turn)
		return saved{a.fence, was, value}
	}, then)
}

func (a *attempt) write(then func()) {
	a.step(nil, func(s *session.Session) fact {
		s.Emit("", []*schema.Event{{Type: session.EventDelta, Text: "text"}})
		return wrote{a.fence}
	}, then)
}

func (a *attempt) finish(o session.Outcome, handedBack ...*session.Entry) {
	for _, e := range handedBack {
		o.HandedBack = append(o.HandedBack, e.Seq)
	}
	if o.State == session.Completed {
		o.Reply = &schema.Reply{Segments: []string{"reply"}}
	}
	change := &store.Change{Refill: a.slot.Refill()}
	a.step(change, func(s *session.Session) fact {
		s.Finish(o)
		return finished{a.fence, o.State, idsOf(handedBack)}
	}, func() {
		if a.worker.attempts[a.key] == a {
			delete(a.worker.attempts, a.key)
		}
		a.link.Unpin(a.key)
		if !change.Refilled {
			a.pool.Release(a.slot, false)
		}
	})
}
