package redisq_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestCollectMergesNeighboursIntoOnePrompt(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.Collect), from("Ana"), saying("first text"))
	r.send("c", as(modes.Collect), saying("second text"))
	a.take()
	a.finish()
	batch := r.next("b", "c")
	r.equal("kind", batch.Kind, redisq.TurnCollect)
	r.equal("prompt", batch.Prompt(), "[Queued messages while agent was busy]\n\n"+
		"---\nQueued #1 (from Ana)\nfirst text\n\n---\nQueued #2\nsecond text")
	r.are(redisq.Running, "b", "c")
	batch.finish()
	r.are(redisq.Completed, "b", "c")
	r.idle()
}

func TestABatchOfOneIsItsPlainText(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.Collect))
	a.finish()
	r.equal("prompt", r.next("b").Prompt(), "b")
}

func TestCollectMergesOnlyConsecutiveMessages(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	for i, id := range []string{"1", "1", "2", "1"} {
		r.send(fmt.Sprint("m", i), as(modes.Collect), thread(id))
	}
	a.finish()
	r.next("m0", "m1").finish()
	r.drain("m2", "m3")
}

func TestCollectKeepsUnlikeMessagesApart(t *testing.T) {
	differences := maps.Clone(incompatibilities)
	differences["owner"], differences["mode"] = by("ana"), as(modes.Followup)
	for field, differ := range differences {
		t.Run(field, func(t *testing.T) {
			r := newRig(t)
			a := r.busy()
			r.send("b", as(modes.Collect))
			r.send("c", as(modes.Collect), differ)
			r.send("d", as(modes.Collect))
			a.finish()
			r.drain("b", "c", "d")
		})
	}
}

func TestCollectMergesOneOwnersMessagesWhoeverSentThem(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.Collect), by("team"), from("Ana"))
	r.send("c", as(modes.Collect), by("team"), from("Bo"))
	a.finish()
	r.next("b", "c")
	r.equal("owner of the run", r.session(chat).Run.Owner, "team")
}

func TestTheFirstMessageOfABatchSuppliesStreamAndTimeout(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.send("b", as(modes.Collect), streamed(redisq.StreamOff), lasting(50*time.Millisecond))
	r.send("c", as(modes.Collect), streamed(redisq.StreamPartial), lasting(forever))
	a.finish()
	batch := r.next("b", "c")
	batch.Write("unseen")
	batch.stops(redisq.ErrTimedOut)
	r.are(redisq.TimedOut, "b", "c")
	r.equal("deltas", len(r.events(chat, redisq.EventDelta)), 0)
}

func TestARetriedBatchGainsNoMessages(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.sendAll([]string{"b", "c"}, as(modes.Collect))
	a.finish()
	batch := r.next("b", "c")
	r.send("d", as(modes.Collect))
	batch.retry()
	r.next("b", "c").finish()
	r.drain("d")
}
