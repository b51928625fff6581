package redisq_test

import (
	"bytes"
	"fmt"
	"slices"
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

// damages has ways to spoil the chat, which is ready. A head is a field of the hash "heads".
func damages() map[string]func(*rig) {
	head := func(spoil func(head []byte) []byte) func(*rig) {
		return func(r *rig) {
			heads := r.rdb.Keys(r.ctx, "*:heads").Val()[0]
			r.ok(r.rdb.HSet(r.ctx, heads, chat, spoil([]byte(r.rdb.HGet(r.ctx, heads, chat).Val()))).Err())
		}
	}
	all := map[string]func(*rig){
		"a short head":    head(func([]byte) []byte { return []byte("damaged") }),
		"a long head":     head(func([]byte) []byte { return bytes.Repeat([]byte("damaged"), 20) }),
		"a torn snapshot": head(func(h []byte) []byte { return append(h, 0xff) }),
	}
	for _, at := range []int{0, 1, 2, 3, 4, 17, 19, 22, 32, 42} {
		all[fmt.Sprint("byte ", at, " of the head")] = head(func(h []byte) []byte {
			h[at] = 0xff
			return h
		})
	}
	for _, kind := range []string{"inbox", "records", "log", "payloads", "store"} {
		all["the type of the "+kind] = func(r *rig) { r.ok(r.rdb.Set(r.ctx, r.keyOf(kind), "damaged", 0).Err()) }
	}
	return all
}

func TestADamagedSessionStrandsNoNeighbourAndCanBeDeleted(t *testing.T) {
	for name, damage := range damages() {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneShard)
			r.send("before", in("before"))
			r.send("a", saying("secret"))
			r.send("after", in("after"))
			damage(r)

			for _, filter := range []redisq.SessionFilter{{}, {Busy: true}} {
				listed := r.listed(filter)
				r.expect(slices.Contains(listed, "before") && slices.Contains(listed, "after"), "listed %q", listed)
			}
			r.serve(replying("done"))
			r.ends(redisq.Completed, "before")
			r.ends(redisq.Completed, "after")

			r.ok(r.DeleteSession(r.ctx, chat))
			r.list("keys with the text", r.keysWith("secret"))
			r.send("b")
			r.ends(redisq.Completed, "b")
			r.until("the lane is at rest", func() bool {
				lane := r.lane("main")
				// Only a message itself says which lane's depth counts it.
				return lane.Active+lane.Ready == 0 && (lane.Depth == 0 || name == "the type of the inbox")
			})
		})
	}
}

func TestASessionThatNeedsNewerRulesSpoilsNoList(t *testing.T) {
	r := newRig(t, oneShard)
	r.send("a")
	r.send("other", in("other"))
	heads := r.rdb.Keys(r.ctx, "*:heads").Val()[0]
	head := []byte(r.rdb.HGet(r.ctx, heads, chat).Val())
	head[16]++
	r.ok(r.rdb.HSet(r.ctx, heads, chat, head).Err())
	r.list("sessions", r.listed(redisq.SessionFilter{}), "other")
}
