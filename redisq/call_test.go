package redisq

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

func openEmbedded(t *testing.T) *Queue {
	t.Parallel()
	rdb := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr(), ReadTimeout: -1})
	t.Cleanup(func() { rdb.Close() })
	q, err := Open(t.Context(), rdb, Config{CallTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close() })
	return q
}

// A worker's call can hold a claim for each lane, and each claim names the sessions that are next in its line.
func TestACallWithHintsFromEveryLaneIsAnswered(t *testing.T) {
	q := openEmbedded(t)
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

// fillsUp loses the reply to a send, and then has Redis say that it is full.
type fillsUp struct{ full atomic.Bool }

func (*fillsUp) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*fillsUp) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (f *fillsUp) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if info, ok := cmd.(*redis.InfoCmd); ok && f.full.Load() {
			info.SetVal(map[string]map[string]string{"Memory": {"used_memory": "100", "maxmemory": "100"}})
		} else if err == nil && slices.Contains(cmd.Args(), any(kindSend)) {
			f.full.Store(true)
			return io.EOF
		}
		return err
	}
}

func TestASendThatMayBeStoredIsNotCalledRefused(t *testing.T) {
	q := openEmbedded(t)
	q.rdb.AddHook(new(fillsUp))
	m := Message{Session: "chat", ID: "a", Text: "a"}
	if _, err := q.Send(t.Context(), m); !errors.Is(err, ErrUnavailable) {
		t.Errorf("after a lost reply: got %v, want %v", err, ErrUnavailable)
	}
	if _, err := q.Lookup(t.Context(), m.Session, m.ID); err != nil {
		t.Errorf("the message was not stored: %v", err)
	}
	if _, err := q.Send(t.Context(), Message{Session: "chat", Text: "b"}); !errors.Is(err, ErrNoMemory) {
		t.Errorf("next send: got %v, want %v", err, ErrNoMemory)
	}
}

// Slots pile up for a shard that is slow to answer, and Lua can pass only so many sessions to one command.
func TestSlotsThatPiledUpAreSpentInClaimsOfBoundedSize(t *testing.T) {
	c := newClaims(&worker{queue: openEmbedded(t)})
	c.lane(LaneMain).shards[0].permits = 2*maxClaim + 1
	var counts []int64
	for batch := c.appendClaims(0, nil); len(batch) > 0; batch = c.appendClaims(0, nil) {
		counts = append(counts, number(batch[0].args[1]))
	}
	if want := []int64{maxClaim, maxClaim, 1}; !slices.Equal(counts, want) {
		t.Errorf("claims: got %v, want %v", counts, want)
	}
}
