package redisq_test

import (
	"testing"

	"github.com/laneq/laneq/redisq"
)

func TestAClosedGateStopsClaimsButNotRuns(t *testing.T) {
	r := newRig(t)
	var gate redisq.Gate
	r.work(func(c *redisq.WorkerConfig) { c.Gate = &gate })
	r.work(func(c *redisq.WorkerConfig) { c.Lanes = []string{"probe"} })
	a := r.start("a")

	gate.Close()
	r.send("b", in("other"))
	a.goesOn()
	a.finish()
	r.are(redisq.Completed, "a")
	r.stillWaiting("b")

	gate.Open()
	r.next("b").finish()
}
