package redisq

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"weak"

	"golang.org/x/sync/singleflight"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// largeReply is the size from which the readers of a reply share one copy.
const largeReply = 64 << 10

// replies fetches those that are stored apart. However many readers want a large one, Redis sends it once,
// and sends few large ones at a time.
type replies struct {
	queue    *Queue
	fetches  singleflight.Group
	fetching chan struct{}
	inUse    sync.Map // run id -> weak.Pointer[Reply]
}

func (rs *replies) of(ctx context.Context, key string, r *schema.Record) (*Reply, error) {
	switch {
	case r.GetReplyBytes() == 0:
		return replyOf(r.GetReply()), nil
	case r.ReplyBytes < largeReply:
		return rs.fetch(ctx, key, r.Run)
	}
	id := rs.queue.runID(key, r.Run)
	fetched := rs.fetches.DoChan(id, func() (any, error) {
		if pointer, found := rs.inUse.Load(id); found {
			if reply := pointer.(weak.Pointer[Reply]).Value(); reply != nil {
				return reply, nil
			}
		}
		rs.fetching <- struct{}{}
		defer func() { <-rs.fetching }()
		reply, err := rs.fetch(rs.queue.ctx, key, r.Run)
		if err == nil {
			pointer := weak.Make(reply)
			rs.inUse.Store(id, pointer)
			runtime.AddCleanup(reply, func(id string) { rs.inUse.CompareAndDelete(id, pointer) }, id)
		}
		return reply, err
	})
	select {
	case result := <-fetched:
		if result.Err != nil {
			return nil, result.Err
		}
		shared := result.Val.(*Reply)
		own := *shared
		own.Segments, own.Data, own.shared = slices.Clone(own.Segments), slices.Clip(own.Data), shared
		return &own, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (rs *replies) fetch(ctx context.Context, key string, run int64) (*Reply, error) {
	stored, err := rs.queue.store.ShardOf(key).Reply(ctx, key, run)
	return replyOf(stored), err
}
