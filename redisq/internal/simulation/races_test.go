package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// beginAbort returns a process that has loaded a session, and whose commit of an abort is on its way.
func (s *stage) beginAbort(key string) *process {
	p := s.newProcess(1)
	p.abort(key, "", admin)
	p.controls[0].roundTrip()
	p.controls[0].form()
	return p
}

func TestRaceOfACancelWithAClaim(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	aborter := s.beginAbort("a")
	k := s.worker(forever)
	s.rest(aborter)

	s.expect("the abort", s.facts[aborted](), []aborted{{admin: true, cancelled: []string{}, run: k.attempts["a"].run}})
	s.complete(k, "a")
	s.expectState("a", "a1", "aborted")
}

func TestRaceOfACommitWithAHeadThatIsMadeAgain(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("old"))
	aborter := s.beginAbort("a")
	k := s.worker(forever)
	s.complete(k, "a")
	s.expireAll(k)
	s.send("a", followup("new")) // every counter in the head is as the aborter saw it
	s.rest(aborter)

	s.expect("the abort", s.facts[aborted](), []aborted{{admin: true, cancelled: []string{"new"}}})
	s.expectState("a", "old", "")
}

func TestRaceOfAnAppendWithACommitThatLeavesTheSessionIdle(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	k := s.worker(forever)
	k.attempts["a"].finish(session.Outcome{State: session.Completed})
	k.work[0].form()
	s.send("a", followup("a2"))
	s.rest(k.process)

	s.expectState("a", "a1", "completed")
	s.expectTurn(k, "a", "a2")
}

func TestRaceOfAnAppendWithACommitThatTakesTheSameID(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	other, told := s.newProcess(1), followup("a2")
	told.tell = true // which always takes a commit
	other.send("a", told)
	other.sends[0].roundTrip()
	other.sends[0].form()
	s.send("a", followup("a2"))
	s.rest(other)

	s.expect("duplicates", s.facts[duplicate](), []duplicate{{"a2"}})
}

func atCap(id int) message {
	m := followup(fmt.Sprint("a", id))
	m.settings.Cap, m.settings.Drop = 1, modes.DropOld
	return m
}

func TestRaceOfAFinishWithAFloodAtTheCap(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", atCap(0))
	k := s.worker(forever)
	k.attempts["a"].finish(session.Outcome{State: session.Completed})

	// Before each of the worker's calls reaches Redis, the flood has time for a whole arrival.
	calls := 0
	for ; len(s.facts[finished]()) == 0; calls++ {
		if calls == 8 {
			t.Fatal("the finish keeps losing")
		}
		k.work[0].form()
		s.client.send("a", atCap(calls+1))
		for moves := 0; moves < 20 && s.client.move(); moves++ {
		}
		k.work[0].roundTrip()
	}
	s.expect("whether the finish lost at first", calls > 2, true)
	s.rest(s.client)
	s.expect("arrivals", len(s.facts[accepted]()), calls+1)
}

func TestRaceOfAReservationWithItsOwnersDeath(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	aborter := s.beginAbort("a")
	for _, id := range []string{"a2", "a3", "a4"} {
		s.send("a", followup(id))
		aborter.controls[0].roundTrip()
		aborter.controls[0].form()
	}
	s.expect("reservations", s.server.HKeys(s.ctx, s.key("reservations")).Val(), []string{"a"})

	s.wait(time.Second)
	s.send("a", followup("a5"))
	s.expectState("a", "a5", "waiting")
	s.expect("reservations", s.server.HLen(s.ctx, s.key("reservations")).Val(), int64(0))
}

func TestRaceOfAProcessWithItselfAtTheCap(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", atCap(0))
	before := s.server.calls
	for id := range 30 {
		s.client.send("a", atCap(id+1))
	}
	s.rest(s.client)

	s.expect("arrivals", len(s.facts[accepted]()), 31)
	s.expect("calls, to append, load and commit", s.server.calls-before, 3)
}

func TestRaceOfTwoWorkersForASessionThatWasReadiedTwice(t *testing.T) {
	s := newStage(t, 1)
	inMain := func(id string) message { return message{id: id, lane: "main"} }
	queue := s.key("ready:main/")
	s.send("a", inMain("a1"))
	stale := s.server.LIndex(s.ctx, queue, 0).Val()
	s.rest(s.beginAbort("a"))
	s.send("b", inMain("b1"))
	s.send("a", inMain("a2"))
	// An abort leaves an entry behind if it is deep in a long queue.
	s.expect("entries", s.server.LPush(s.ctx, queue, stale).Val(), int64(3))

	first := s.newWorker(forever, 1, 1, func(*attempt) {})
	s.rest(first.process)
	second, third := s.worker(forever), s.worker(forever)
	s.expectTurn(first, "b", "b1")
	s.expectTurn(second, "a", "a2")
	s.expectTurn(third, "a")
	s.expect("ready keys", s.server.Exists(s.ctx, queue, s.key("ready")).Val(), int64(0))
}

func TestRaceOfAPagedAbortWithAClaim(t *testing.T) {
	s := newStage(t, 1)
	var backlog []message
	for id := range 300 {
		backlog = append(backlog, followup(fmt.Sprint("a", id)))
	}
	s.send("a", backlog...)
	aborter := s.beginAbort("a")
	for len(s.facts[aborted]()) == 0 {
		aborter.move() // it dies after the first page
	}
	s.expect("whether pages are left", s.apply("a", (*session.Session).Unsettled), true)
	s.expectState("a", "a299", "cancelled")

	s.send("a", followup("later"))
	k := s.worker(forever)
	s.expectTurn(k, "a", "later")
	s.complete(k, "a")
	s.wait(3 * time.Second)
	s.renew(k)
	s.expect("whether pages are left", s.apply("a", (*session.Session).Unsettled), false)
	s.expectState("a", "a299", "cancelled")
	s.expect("inboxes", s.server.Exists(s.ctx, s.key("inbox:a")).Val(), int64(0))
}

func TestRaceOfTwoProcessesToWorkOutATurn(t *testing.T) {
	s := newStage(t, 1)
	collect := func(id string) message {
		return message{id: id, lane: "cron", settings: modes.Settings{Mode: modes.Collect}}
	}
	s.send("a", collect("a1"), collect("a2"), collect("a3"))
	k := s.worker(forever)
	s.complete(k, "a")
	s.expectTurn(k, "a", "a2", "a3")

	// The claim is still only a stamp when another process commits, with a message that would have joined the batch.
	s.send("a", collect("a4"))
	s.client.command("a", "c1", "/queue")
	s.rest(s.client)
	s.complete(k, "a")
	s.expectState("a", "a3", "completed")
	s.expectTurn(k, "a", "a4")
}

func TestRaceOfAnAbortWhoseNoticeIsLost(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	k := s.worker(forever)
	s.rest(s.beginAbort("a"))
	s.rest(k.process)
	s.expect("stopped before a renewal", k.attempts["a"].stopped, false)

	k.heartbeat()
	k.work[0].form()
	k.work[0].execute()
	k.work[0].loseReply()
	s.rest(k.process)
	s.expect("stopped after one", k.attempts["a"].stopped, true)
}

func TestRaceOfAFrozenWorkerWithItsRecovery(t *testing.T) {
	for name, wake := range map[string]func(*attempt){
		"a delta":           func(a *attempt) { a.write(func() {}) },
		"a save":            func(a *attempt) { a.save(func() {}) },
		"an empty boundary": func(a *attempt) { a.take(func() {}) },
		"a finish":          func(a *attempt) { a.finish(session.Outcome{State: session.Completed}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, 2)
			s.send("a", followup("a1"))
			frozen := s.worker(time.Second)
			s.send("b", followup("b1"))
			s.wait(2 * time.Second)
			heir := s.worker(forever)
			s.renew(heir)
			s.expectTurn(heir, "a", "a1")
			s.expectTurn(heir, "b")

			known := len(s.history)
			wake(frozen.attempts["a"])
			s.rest(frozen.process)
			s.expect("fenced", frozen.dead, true)
			s.expect("what it achieved", s.history[known:], []entry{})
		})
	}
}

func TestRaceOfALiveWorkerWithTheLossOfItsFence(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	a := s.worker(forever).attempts["a"]
	s.client.erase("a")
	s.rest(s.client)
	for _, step := range []func(func()){a.take, a.write, a.save} {
		step(func() {})
	}
	s.rest(a.worker.process)
	s.expect("refusals", len(s.facts[refused]()), 3)
}

func TestRaceOfALeaseWithTheEvictionOfItsKey(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"))
	k := s.worker(time.Second)
	s.expect("lease keys", s.server.Exists(s.ctx, k.store.LeaseKeys(k.name)...).Val(), int64(0))
	s.wait(900 * time.Millisecond)
	s.worker(forever).recoverIfRunOut(0, k.name)
	s.complete(k, "a")
	s.expectState("a", "a1", "completed")
}

func TestRaceOfAParentsAbortWithAChildOnAnotherShard(t *testing.T) {
	s := newStage(t, 2)
	child := "child"
	for s.client.shardOf(child) == s.client.shardOf("parent") {
		child += "+"
	}
	s.send("parent", followup("p1"))
	s.worker(forever)
	s.apply("parent", func(parent *session.Session) bool { return parent.Adopt(child, "c1") })
	s.send(child, followup("c1"))
	s.client.abort("parent", "", admin)
	s.rest(s.client)

	// The first worker to relay the news dies before it can say so.
	var news []*schema.Outgoing
	for range 2 {
		s.wait(3 * time.Second)
		due, _, err := s.direct.ShardOf("parent").Due(s.ctx, "timers")
		s.must(err)
		s.expect("due", due, []string{"parent"})
		news = s.apply("parent", (*session.Session).Tick)
		s.expect("news", len(news), 1)
		s.client.do(news[0].Session, func(to *session.Session) { to.Hear("parent", news[0]) }, nil)
		s.expectState(child, "c1", "cancelled")
	}
	s.client.do("parent", func(parent *session.Session) { parent.Told(news) }, nil)
	s.rest(s.client)
	s.expect("timers", s.server.Exists(s.ctx, s.direct.ShardOf("parent").Prefix+"timers").Val(), int64(0))
}
