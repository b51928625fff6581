package simulation

import (
	"fmt"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// A process uses the store as package redisq does, with callbacks where that has goroutines.
type process struct {
	world *world
	name  string
	store *store.Store
	dead  bool
	// lease is zero unless the process is a worker.
	lease time.Duration
	// links has all of those that follow, which are by shard.
	links                        []*link
	sends, controls, reads, work []*link
	// todo is what its goroutines would be about to do.
	todo []func()
}

func (w *world) newProcess(slowness time.Duration) *process {
	// A worker's name is its token, which has twelve characters.
	p := &process{world: w, name: fmt.Sprintf("process-%04d", len(w.processes)), store: w.newStore(slowness)}
	for _, s := range p.store.Shards {
		p.sends, p.controls, p.reads = append(p.sends, p.link(s.Sends)), append(p.controls, p.link(s.Controls)), append(p.reads, p.link(s.Reads))
	}
	w.processes = append(w.processes, p)
	return p
}

func (p *process) link(c *store.Caller) *link {
	l := &link{Caller: c, process: p}
	p.links = append(p.links, l)
	return l
}

func (p *process) shardOf(key string) int { return p.store.ShardOf(key).Index }

func (p *process) later(f func()) { p.todo = append(p.todo, f) }

// A message is what a client sends.
type message struct {
	id, lane, owner, tenant, deliver, onLost string
	settings                                 modes.Settings
	tell, ifIdle                             bool
}

func (m message) arrival() *session.Arrival {
	return &session.Arrival{
		Message: &schema.Message{
			Id: m.id, Text: "text of " + m.id, Lane: m.lane, Owner: m.owner, Tenant: m.tenant, Deliver: m.deliver, OnLost: m.onLost,
		},
		Own: m.settings, Configured: configured, Tell: m.tell, IfIdle: m.ifIdle, MaxMessages: 20_000, MaxBytes: 1 << 24,
	}
}

var configured = modes.Settings{Mode: modes.Steer, Debounce: new(time.Duration(0)), Cap: 20_000, Drop: modes.DropSummarize}

// send appends a message if that will do, and otherwise commits it.
func (p *process) send(key string, m message) {
	l, a := p.sends[p.shardOf(key)], m.arrival()
	answer := func(r session.Receipt) {
		switch {
		case r.Duplicate:
			l.note(key, duplicate{m.id})
		case r.Refusal == 0:
			l.note(key, accepted{id: m.id, mode: r.Record.Mode, owner: m.owner})
		}
	}
	commit := func() {
		l.apply(key, store.ForRecord(m.id), func(s *session.Session) session.Receipt { return s.Arrive(*a) }, answer)
	}
	op := l.NewAppend(key, a)
	if op == nil {
		commit()
		return
	}
	op.Then = func(err error) {
		if p.world.must(err); op.Record != nil {
			answer(session.Receipt{Record: op.Record})
		} else {
			p.later(commit)
		}
	}
	l.Submit(op)
}

// change applies an input, and sees through whatever was too large for its commit.
func (p *process) change[T any](key string, change *store.Change, input func(*session.Session) T, then func(T) fact) {
	l, unsettled := p.controls[p.shardOf(key)], false
	l.apply(key, change, func(s *session.Session) T {
		defer func() { unsettled = s.Unsettled() }()
		return input(s)
	}, func(result T) {
		if then != nil {
			l.note(key, then(result))
		}
		if unsettled {
			p.later(func() { p.do(key, (*session.Session).Resume, nil) })
		}
	})
}

// do is change for an input without a result.
func (p *process) do(key string, input func(*session.Session), change *store.Change) {
	p.change(key, change, func(s *session.Session) bool {
		input(s)
		return true
	}, nil)
}

// abort covers the whole session if id is empty.
func (p *process) abort(key, id string, r session.Requester) {
	change, input := (*store.Change)(nil), func(s *session.Session) session.Abort { return s.AbortAll(r) }
	if id != "" {
		change, input = store.ForRecord(id), func(s *session.Session) session.Abort { return s.AbortMessage(id, r) }
	}
	p.change(key, change, input, func(did session.Abort) fact {
		return aborted{id: id, requester: r.Name, admin: r.Admin, cancelled: did.Cancelled, run: did.Run}
	})
}

func (p *process) erase(key string) {
	p.change(key, &store.Change{Erases: true, Needs: &session.Needs{Scans: []uint64{0}, Outbox: true}}, func(s *session.Session) fact {
		s.Erase()
		return erased{}
	}, func(f fact) fact { return f })
}

func (p *process) command(key, id, text string) {
	command := modes.ParseCommand(text, nil, "")
	p.do(key, func(s *session.Session) { s.Command(&schema.Message{Id: id}, command, configured) }, store.ForRecord(id))
}

func (p *process) lookUp(key, id string) {
	l := p.reads[p.shardOf(key)]
	l.apply(key, store.ForRecord(id), func(s *session.Session) fact { return statusOf(s, id) }, func(f fact) { l.note(key, f) })
}

func statusOf(s *session.Session, id string) lookedUp {
	r := s.Status(id)
	return lookedUp{id: id, state: r.GetState(), reason: r.GetReason(), run: r.GetRun(), hasReply: r.GetReply() != nil || r.GetReplyBytes() > 0}
}
