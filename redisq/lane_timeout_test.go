package redisq_test

import (
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
)

func TestALanesTimeoutRanksBetweenTheMessagesAndTheQueues(t *testing.T) {
	r := newRig(t, func(c *redisq.Config) {
		c.RunTimeout, c.Lanes = time.Hour, map[string]redisq.LaneConfig{redisq.LaneSubagent: {Timeout: 2 * time.Hour}}
	})
	parent := r.busy()
	r.equal("on another lane", parent.Messages[0].Timeout, time.Hour)
	own := r.start("own", in("own"), on(redisq.LaneSubagent), lasting(3*time.Hour))
	r.equal("with its own", own.Messages[0].Timeout, 3*time.Hour)
	_, err := parent.SendChild(r.ctx, redisq.Message{Session: "child", ID: "child", Text: "go"})
	r.ok(err)
	r.equal("of a child", r.next("child").Messages[0].Timeout, 2*time.Hour)
	r.equal("the lane's limit", r.lane(redisq.LaneSubagent).Limit, 8)
}
