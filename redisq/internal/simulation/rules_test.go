package simulation

import (
	"strings"
	"testing"

	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

func TestASessionThatNeedsLaterRulesIsLeftAlone(t *testing.T) {
	const atRules = 16
	s := newStage(t, 1)
	s.send("newer", followup("n1"))
	s.send("a", followup("a1"))
	head := []byte(s.server.HGet(s.ctx, s.key("heads"), "newer").Val())
	head[atRules]++
	s.server.HSet(s.ctx, s.key("heads"), "newer", head)

	// The lane has one slot, and the newer session is first in its queue.
	k := s.worker(forever)
	s.expectTurn(k, "a", "a1")
	s.complete(k, "a")
	s.renew(k)
	s.expectTurn(k, "newer")

	op := s.client.sends[0].NewAppend("newer", followup("n2").arrival())
	op.Then = s.must
	s.client.sends[0].Submit(op)
	var refusal error
	s.client.controls[0].Apply("newer", &store.Change{Erases: true, Step: (*session.Session).Erase, Done: func(err error) { refusal = err }})
	s.rest(s.client)
	s.expect("appended", op.Record != nil, false)
	if refusal == nil || !strings.Contains(refusal.Error(), "newer version") {
		t.Errorf("a change ended with %v", refusal)
	}
	s.expect("the head", s.server.HGet(s.ctx, s.key("heads"), "newer").Val(), string(head))
	s.expect("ready sessions", s.server.HGet(s.ctx, s.key("ready"), "cron").Val(), "1")
	s.expect("entries", s.server.LLen(s.ctx, s.key("ready:cron/")).Val(), int64(1))
}
