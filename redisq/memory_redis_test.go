//go:build realredis

package redisq_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func realServer(t *testing.T) string {
	t.Parallel()
	return testredis.Single(t, testredis.Setup{}).Nodes[0].Addr
}

// ownRedis returns a rig on a real server that no other test shares.
func ownRedis(t *testing.T) *rig {
	return openRig(t, realServer(t), func(c *redisq.Config) { c.Shards = 1 })
}

func TestDataRestoredUnderARunningServerIsWhatCounts(t *testing.T) {
	r := ownRedis(t)
	r.sendAll([]string{"a", "b"}, as(modes.Followup))
	r.send("alone", in("other"))
	backup := map[string]string{}
	for _, key := range r.rdb.Keys(r.ctx, "*").Val() {
		if !strings.Contains(key, ":call:") {
			backup[key] = r.rdb.Dump(r.ctx, key).Val()
		}
	}
	r.abort("a")
	r.abort("alone")
	r.send("lost", as(modes.Followup))

	r.ok(r.rdb.FlushAll(r.ctx).Err())
	for key, value := range backup {
		r.ok(r.rdb.Restore(r.ctx, key, 0, value).Err())
	}

	r.unknown("lost")
	r.equal("depth", r.lane("main").Depth, 3)
	r.serve(replying("done"))
	for _, id := range []string{"a", "b", "alone"} {
		r.ends(redisq.Completed, id)
	}
}

func TestALoneMessageInALongLineTakesLittleMemory(t *testing.T) {
	r := ownRedis(t)
	for i := range 300 {
		r.send(fmt.Sprint(i), in(fmt.Sprint(i)))
	}
	r.send("plain", in("plain"))
	r.send("delivered", in("delivered"), deliverTo(gateway))
	for _, session := range []string{"plain", "delivered"} {
		bytes, err := r.rdb.MemoryUsage(r.ctx, r.rdb.Keys(r.ctx, "*:inbox:"+session).Val()[0]).Result()
		r.ok(err)
		r.expect(bytes < 1000, "the stream of %s takes %d bytes", session, bytes)
	}

	r.send("behind", in("plain"), as(modes.Followup))
	r.serve(func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{Text: run.Prompt()}, nil
	})
	for _, id := range []string{"plain", "delivered", "behind"} {
		r.equal("reply", r.ends(redisq.Completed, id).Reply.Text, id)
	}
}
