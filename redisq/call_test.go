package redisq

import (
	"strconv"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// A worker's call can hold a claim for each lane, and each claim names the sessions that are next in its line.
func TestACallWithHintsFromEveryLaneIsAnswered(t *testing.T) {
	t.Parallel()
	rdb := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr(), ReadTimeout: -1})
	defer rdb.Close()
	q, err := Open(t.Context(), rdb, Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer q.Close()

	var batch []*op
	for lane := range maxLanes {
		o := shardOp("read.line", strconv.Itoa(lane))
		for session := range 64 {
			o.hints = append(o.hints, strconv.Itoa(lane*64+session))
		}
		batch = append(batch, o)
	}
	if _, err := q.shards[0].setupCall(t.Context(), batch...); err != nil {
		t.Fatal(err)
	}
}
