package redisq_test

import (
	"testing"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// keyOf returns the name of the chat's inbox, log or records.
func (r *rig) keyOf(kind string) string {
	inbox := r.rdb.Keys(r.ctx, "*:inbox:"+chat).Val()[0]
	return inbox[:len(inbox)-len("inbox:"+chat)] + kind + ":" + chat
}

// unlocked waits until the chat has no run. It reads none of the chat's own keys.
func (r *rig) unlocked() {
	r.t.Helper()
	r.until("the chat is unlocked", func() bool {
		for _, locks := range r.rdb.Keys(r.ctx, "*:locks").Val() {
			if r.rdb.HExists(r.ctx, locks, chat).Val() {
				return false
			}
		}
		return true
	})
}

func TestARunEndsThoughAKeyOfItsSessionIsDamaged(t *testing.T) {
	for _, kind := range []string{"log", "records"} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			run := r.busy()
			key := r.keyOf(kind)
			r.ok(r.rdb.Set(r.ctx, key, "damaged", 0).Err())
			run.result <- func() (redisq.Reply, error) { return redisq.Reply{}, nil }
			r.unlocked()

			r.ok(r.rdb.Del(r.ctx, key).Err())
			r.send("b", as(modes.Followup))
			r.drain("b")
			r.equal("depth", r.lane("main").Depth, 0)
		})
	}
}

func TestADeadWorkerIsRecoveredThoughALogIsDamaged(t *testing.T) {
	r := newRig(t)
	w := r.work()
	r.start("a")
	r.ok(r.rdb.Set(r.ctx, r.keyOf("log"), "damaged", 0).Err())
	w.dies()
	r.work()
	r.next("a").finish()
	r.are(redisq.Completed, "a")
}

func TestARunWhoseMessageWasDeletedFails(t *testing.T) {
	r := newRig(t)
	run := r.busy()
	r.ok(r.rdb.Del(r.ctx, r.keyOf("inbox")).Err())
	run.retry()
	r.equal("reason", r.ends(redisq.Failed, "a").Reason, "unreadable")
	r.send("b", as(modes.Followup))
	r.drain("b")
}
