package simulation

import (
	"context"
	"errors"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// A link carries one caller's calls, a stage at a time: form, execute, and then answer or lose the reply.
type link struct {
	*store.Caller
	process *process

	call    *transport.Call
	answers []transport.Answer
	// replying says that the answers are on their way back.
	replying bool
	// at is when Redis first ran the call, counted in calls.
	at int
	// answered is the last call that is over.
	answered *transport.Call
}

// move takes the next stage, and reports whether there was one. A dead process forms no call,
// but one that has left may still arrive, and the history gets its answers.
func (l *link) move() bool {
	switch {
	case l.call == nil:
		return !l.process.dead && l.form()
	case l.replying:
		l.answer()
	default:
		l.execute()
	}
	return true
}

func (l *link) form() bool {
	l.call, l.answers = l.Next(), nil
	return l.call != nil
}

func (l *link) execute() {
	w := l.process.world
	answers, err := l.Execute(w.ctx, l.call)
	w.log("%s runs call %d on shard %d, with %d commands: %v", l.process.name, l.call.Sequence, l.Shard.Index, len(l.call.Shape), err)
	if errors.Is(err, transport.ErrFenced) {
		l.process.dead = true
		if l.replying = l.answers != nil; !l.replying {
			l.call = nil
		}
		return
	}
	w.must(err)
	if l.answers == nil || l.Caller == l.Shard.Reads { // a call that only reads is run afresh
		l.at = w.server.calls
	}
	l.answers, l.replying = answers, true
}

// loseReply has the call sent again.
func (l *link) loseReply() {
	l.process.world.log("%s loses the reply to call %d", l.process.name, l.call.Sequence)
	l.replying = false
}

func (l *link) answer() {
	w, execute := l.process.world, l.Execute
	defer func() { l.Execute = execute }()
	l.Execute = func(context.Context, *transport.Call) ([]transport.Answer, error) { return l.answers, nil }
	w.must(l.Send(w.ctx, l.call))
	l.answered, l.call, l.replying = l.call, nil, false
}

// echo has a delayed copy of an earlier call reach Redis. Nobody hears the reply, or the refusal.
func (l *link) echo() {
	if l.answered != nil && l.answered.Sequence > 1 {
		l.process.world.log("a copy of %s's call %d arrives", l.process.name, l.answered.Sequence)
		_, _ = l.Execute(l.process.world.ctx, l.answered)
	}
}

// apply queues an input, and calls then with its result once that is confirmed.
func (l *link) apply[T any](key string, change *store.Change, input func(*session.Session) T, then func(T)) {
	if change == nil {
		change = &store.Change{}
	}
	var result T
	change.Step = func(s *session.Session) { result = input(s) }
	change.Done = func(err error) {
		l.process.world.must(err)
		then(result)
	}
	l.Apply(key, change)
}

// note adds to the history what the call that is being answered did.
func (l *link) note(key string, f fact) { l.process.world.note(l.at, key, f) }
