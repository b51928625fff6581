package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

const (
	shortLease     = time.Second
	shortRetention = 300 * time.Millisecond
	longRetention  = time.Hour
	reservation    = 250 * time.Millisecond
	destination    = "gateway"
	// A queue that is still busy after so many moves, or so many rounds of heartbeats, never will be idle.
	maxMoves, maxRounds = 5000, 100
)

// A simulation is a world in which a seed makes every choice.
// Seeds differ in which features and faults they use at all, so that each is short and goes deep into a few.
type simulation struct {
	*world
	*rand.Rand
	terms
	keys  []string
	modes []modes.Mode
	// requests are what may happen, beside the processes' own next moves.
	requests []func()
	// One in so many replies and notices is lost, or with zero none.
	lossOfReplies, lossOfNotices int

	ingresses []*process
	workers   []*worker
	unheard   []func()
	sent      map[string][]message
	commands  int
}

// simulate runs a seed, and returns what went wrong.
func simulate(ctx context.Context, srv *server, seed uint64, trace *strings.Builder) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &simulation{Rand: rand.New(rand.NewPCG(seed, 0)), sent: map[string][]message{}}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			err = p.error
		default:
			err = fmt.Errorf("%v\n%s", p, debug.Stack())
		}
		if err != nil && s.world != nil && !errors.Is(err, errBroken) {
			_, cause := check(s.history, s.terms)
			err = errors.Join(cause, err)
		}
	}()
	s.terms = terms{forgets: s.oneIn(5), evicts: s.oneIn(4), mixes: s.oneIn(4)}
	s.delivers = s.forgets || s.oneIn(8)
	retention := retaining(longRetention)
	if s.forgets {
		retention = retaining(shortRetention)
	}
	s.world = newWorld(ctx, srv, s.pick(1, 1, 1, 1, 2), retention)
	s.trace = trace
	s.plan()
	s.play()
	return s.conclude()
}

func (s *simulation) oneIn(n int) bool { return n > 0 && s.IntN(n) == 0 }

func (s *simulation) pick[T any](choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *simulation) plan() {
	s.keys = []string{"a", "b", "c d", "e", "f", "g"}[:s.pick(1, 1, 1, 1, 1, 2, 2, 2, 3, 6)]
	for range 1 + s.IntN(3) {
		s.modes = append(s.modes, s.pick("", modes.Steer, modes.Queue, modes.SteerBacklog, modes.Followup, modes.Collect, modes.Interrupt))
	}
	s.lossOfReplies, s.lossOfNotices = s.pick(0, 4, 10), s.pick(0, 0, 3)
	s.requests = []func(){s.send, s.send, s.send, s.send, s.letTimePass}
	for _, request := range []func(){s.abort, s.abort, s.erase, s.lookUp, s.command, s.echo} {
		if s.oneIn(3) {
			s.requests = append(s.requests, request)
		}
	}
	if s.forgets {
		s.requests = append(s.requests, s.letTimePass, s.letTimePass)
	}
	lease := forever
	if s.oneIn(4) {
		lease, s.requests = shortLease, append(s.requests, s.fail, s.fail)
	}
	s.log("%+v, %d shards, modes %q", s.terms, s.shards, s.modes)
	s.ingresses = []*process{s.newProcess(1), s.newProcess(s.pick[time.Duration](1, 2))}
	for range 1 + s.IntN(2) {
		s.hire(lease)
	}
}

func (s *simulation) play() {
	requests, pace := 3+s.IntN(5), s.pick(2, 5, 12)
	if s.oneIn(25) {
		requests *= 8
	}
	for range requests {
		s.pick(s.requests...)()
		for !s.oneIn(pace) && s.move() {
		}
	}
}

func (s *simulation) hire(lease time.Duration) *worker {
	k := s.newWorker(lease, s.pick(1, 2, 8), s.pick[time.Duration](1, 1, 2), s.handle)
	s.log("%s is a worker with a lease of %v", k.name, lease)
	s.workers = append(s.workers, k)
	return k
}

// move has something take its next step, and reports whether anything had one.
func (s *simulation) move() bool {
	for _, notice := range s.server.notices {
		for _, k := range s.workers {
			if !k.dead && !s.oneIn(s.lossOfNotices) {
				s.unheard = append(s.unheard, func() { k.hear(notice) })
			}
		}
	}
	s.server.notices = nil
	for _, i := range s.Perm(len(s.processes) + 1) {
		if i == len(s.processes) && s.doOneOf(&s.unheard) || i < len(s.processes) && s.moveProcess(s.processes[i]) {
			return true
		}
	}
	return false
}

func (s *simulation) moveProcess(p *process) bool {
	for _, i := range s.Perm(len(p.links) + 1) {
		switch {
		case i == len(p.links):
			if !p.dead && s.doOneOf(&p.todo) {
				return true
			}
		case p.links[i].replying && !p.dead && s.oneIn(s.lossOfReplies):
			p.links[i].loseReply()
			return true
		case p.links[i].move():
			return true
		}
	}
	return false
}

func (s *simulation) doOneOf(todo *[]func()) bool {
	if len(*todo) == 0 {
		return false
	}
	at := s.IntN(len(*todo))
	f := (*todo)[at]
	*todo = slices.Delete(*todo, at, at+1)
	s.server.resends = s.oneIn(s.lossOfReplies)
	f()
	s.server.resends = false
	return true
}

func (s *simulation) ingress() *process { return s.pick(s.ingresses...) }

func (s *simulation) someID(key string) string {
	return fmt.Sprint(key[:1], 1+s.IntN(len(s.sent[key])+1))
}

func (s *simulation) send() {
	key := s.pick(s.keys...)
	if earlier := s.sent[key]; len(earlier) > 0 && !s.forgets && s.oneIn(6) {
		s.ingress().send(key, s.pick(earlier...))
		return
	}
	m := message{
		id: fmt.Sprint(key[:1], len(s.sent[key])+1), lane: lanes[len(s.keys)/6], owner: s.pick("", "", "ana", "bo"), tenant: key[:1],
		onLost: s.pick("", "", "", "fail"), tell: s.oneIn(12), ifIdle: s.oneIn(20),
		settings: modes.Settings{Mode: s.pick(s.modes...), Debounce: new(s.pick(0, 0, 50*time.Millisecond))},
	}
	if s.mixes {
		m.lane, m.tenant = s.pick(lanes...), s.pick("", "", "acme")
	}
	if s.evicts {
		m.settings.Cap, m.settings.Drop = 1+s.IntN(2), s.pick(modes.DropOld, modes.DropNew, modes.DropSummarize, modes.DropSummarize)
	}
	if s.delivers {
		m.deliver = destination
	}
	s.log("sending %s", m.id)
	s.sent[key] = append(s.sent[key], m)
	s.ingress().send(key, m)
}

func (s *simulation) abort() {
	key := s.pick(s.keys...)
	s.ingress().abort(key, s.pick("", s.someID(key)), session.Requester{Name: s.pick("ana", "bo"), Admin: s.oneIn(2)})
}

func (s *simulation) erase() { s.ingress().erase(s.pick(s.keys...)) }

func (s *simulation) lookUp() {
	key := s.pick(s.keys...)
	s.ingress().lookUp(key, s.someID(key))
}

func (s *simulation) command() {
	s.commands++
	s.ingress().command(s.pick(s.keys...), fmt.Sprint("command", s.commands), s.pick("/queue collect", "/queue followup", "/queue reset"))
}

func (s *simulation) echo() {
	p := s.pick(s.processes...)
	s.pick(p.links...).echo()
}

// letTimePass freezes every process for a while. A worker with a short lease may not get over that.
func (s *simulation) letTimePass() {
	s.elapse(s.pick(10*time.Millisecond, 60*time.Millisecond, 400*time.Millisecond, 1100*time.Millisecond))
	s.pick(s.workers...).heartbeat()
}

func (s *simulation) elapse(d time.Duration) {
	s.wait(d)
	for _, k := range s.workers {
		// Redis admits any first call. It is the lease's own timer that stops a worker which was frozen before it.
		isUnlisted := slices.ContainsFunc(k.work, func(l *link) bool { return l.answered == nil })
		k.dead = k.dead || isUnlisted && k.lease != forever
	}
}

// fail kills a process and starts another.
func (s *simulation) fail() {
	if k := s.pick(s.workers...); !s.oneIn(3) {
		s.log("%s dies unless its lease is for ever", k.name)
		k.dead = k.lease != forever
		s.hire(s.pick(forever, shortLease))
		return
	}
	at := s.IntN(len(s.ingresses))
	s.log("%s dies", s.ingresses[at].name)
	s.ingresses[at].dead, s.ingresses[at] = true, s.newProcess(1)
}

// handle is every worker's handler.
func (s *simulation) handle(a *attempt) {
	again := func() { a.worker.later(func() { s.handle(a) }) }
	if s.oneIn(2) && (!a.stopped || s.oneIn(2)) {
		s.pick(a.take, a.take, a.save, a.write)(again)
		return
	}
	outcome := session.Outcome{State: session.Completed}
	if s.oneIn(4) {
		outcome = s.pick(
			session.Outcome{State: session.Failed}, session.Outcome{State: session.TimedOut},
			session.Outcome{Delay: 50, MaxFailures: maxFailures}, session.Outcome{Cut: true},
		)
	}
	a.finish(outcome, slices.DeleteFunc(slices.Clone(a.taken), func(*session.Entry) bool { return !s.oneIn(3) })...)
}

// rest lets every process do all that it can.
func (s *simulation) rest() {
	for moves := 0; s.move(); moves++ {
		if moves == maxMoves {
			s.must(errors.New("the processes never come to rest"))
		}
		if moves%500 == 499 && slices.ContainsFunc(s.processes, func(p *process) bool { return p.dead }) {
			s.elapse(reservation) // the others try again and again for a session that a dead process has reserved
		}
	}
}

// drain lets time pass until a worker's heartbeat finds nothing left to wait for.
func (s *simulation) drain(k *worker, pause time.Duration, isPending func(store.Heartbeat) bool) {
	for range maxRounds {
		s.elapse(pause)
		k.heartbeat()
		known := len(s.history)
		if s.rest(); len(s.history) == known && !slices.ContainsFunc(k.heartbeats, isPending) {
			return
		}
	}
	s.must(broken("the queue never runs dry: %+v", k.heartbeats))
}

// conclude lets the work finish, reads what became of it, and then lets everything expire.
func (s *simulation) conclude() error {
	for _, k := range s.workers {
		k.dead = k.dead || k.lease != forever && s.oneIn(2) // with whatever it is in the middle of
	}
	s.rest()
	at := slices.IndexFunc(s.workers, func(k *worker) bool { return k.lease == forever })
	if at < 0 {
		at = len(s.workers)
		s.hire(forever)
	}
	survivor := s.workers[at]
	s.drain(survivor, 3*time.Second, func(h store.Heartbeat) bool {
		return len(h.Ready)+len(h.Overdue) > 0 || h.NextTimer != 0 || h.NextDeadline < longRetention
	})
	for _, key := range s.keys {
		s.review(key)
	}
	if s.rest(); s.delivers {
		s.emptyOutbox()
	}
	s.lossOfReplies = 0
	s.drain(survivor, 2*longRetention, func(h store.Heartbeat) bool { return h.NextExpiry != 0 })

	left, totals := s.leftovers()
	c, err := check(s.history, s.terms)
	if err == nil {
		err = c.checkEnd(s.keys, totals)
	}
	if err == nil && len(left) > 0 {
		err = broken("Redis is left with %q", left)
	}
	return err
}

// review reads a session's records and log, and removes what would never expire.
func (s *simulation) review(key string) {
	needs := &session.Needs{Chunks: []uint64{0}}
	for _, m := range s.sent[key] {
		needs.Records = append(needs.Records, m.id)
	}
	l := s.ingresses[0].controls[s.ingresses[0].shardOf(key)]
	l.apply(key, &store.Change{Needs: needs}, func(state *session.Session) (facts []fact) {
		for _, m := range s.sent[key] {
			facts = append(facts, statusOf(state, m.id))
			state.Purge(m.id)
		}
		for page := state.Events(nil); ; page = state.Events(&page.Next) {
			for _, e := range page.Events {
				facts = append(facts, logged{e.Type, e.Ids, e.State, e.Run})
			}
			if !page.More {
				break
			}
		}
		if state.Override != nil {
			state.Command(&schema.Message{Id: "reset"}, modes.Command{Action: modes.Reset}, configured)
		}
		return facts
	}, func(facts []fact) {
		for _, f := range facts {
			l.note(key, f)
		}
	})
}

func (s *simulation) emptyOutbox() {
	for _, shard := range s.direct.Shards {
		for more := true; more; {
			claimed, _, err := shard.ClaimDeliveries(s.ctx, destination, len(s.keys), time.Second)
			s.must(err)
			more = false
			for _, d := range claimed {
				s.note(s.server.calls, d.Session, logged{d.Delivery.Kind, d.Delivery.Ids, d.Delivery.State, d.Run})
				s.must(d.Done(s.ctx, ""))
				more = more || d.Overtaken
			}
		}
	}
}
