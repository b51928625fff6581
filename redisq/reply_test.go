package redisq_test

import (
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
)

func TestEachBlockIsOneDeltaWithinTheWorkersSize(t *testing.T) {
	const text = "Here:\n\n```\nfirst(1)\n\nsecond(2)\nthird(3)\n```"
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.BlockSize = 32 })
	a := r.start("a", streamed(redisq.StreamBlock))
	a.Write(text)
	a.finish()
	r.list("deltas", r.deltas(), "Here:\n\n", "```\nfirst(1)\n\nsecond(2)\n```\n", "```\nthird(3)\n```")
	r.equal("reply", r.status("a").Reply.Text, text)
}

func TestASilentReplyIsNeitherStreamedNorPreviewed(t *testing.T) {
	r := newRig(t)
	c := r.attentive(time.Millisecond)
	a := r.next("a")
	c.brings(redisq.DeliveryStarted, "a").accept()
	a.Write("NO_")
	a.take()
	a.Write("REPLY")
	a.finish()
	silent := &redisq.Reply{Segments: []string{""}, Silent: true}
	r.equal("delivered reply", c.brings(redisq.DeliveryOutcome, "a").Reply, silent)
	r.equal("reply", r.status("a").Reply, silent)
	r.equal("reply of the event", r.events(chat, redisq.EventFinished)[0].Reply, silent)
	r.list("deltas", r.deltas())
}

func TestASilentLastSegmentLeavesTheEarlierText(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.Write("Booked.")
	r.send("b")
	a.take("b")
	a.reply(redisq.Reply{Text: "NO_REPLY"})
	r.equal("reply", r.status("b").Reply, &redisq.Reply{Text: "Booked.", Segments: []string{"Booked.", ""}})
}

func TestARunStoppedInsideTheSilentWordShowsNoneOfIt(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.Write("NO_RE")
	r.abort("a")
	a.stops(redisq.ErrAborted)
	r.equal("reply", r.status("a").Reply.Text, "")
	r.list("deltas", r.deltas())
}
