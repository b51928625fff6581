package store

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"
)

// prefetch reads the messages that some claimed sessions will need, with plain commands that serve them all.
// If it fails, each is loaded when it is missed.
func (c *Caller) prefetch(handles []*handle) {
	var oldest, unseen streamRead
	bytes := 0
	for _, h := range handles {
		if !h.known || len(h.head) < frontEnd {
			continue
		}
		attached, remembered := h.loaded.Entries, c.backlogs.take(h.token, h.head)
		if remembered != nil {
			h.loaded.Entries = remembered
			maps.Copy(remembered, attached)
		}
		if len(attached) > 0 || bytes > maxPrefetchBytes {
			continue
		}
		if h.head.count() > 0 && remembered == nil {
			oldest.add(h, "0")
			bytes += h.head.meanSize()
		}
		if h.head[atUnseen] > 0 {
			unseen.add(h, string(h.head[atSeq:atChunk]))
			bytes += int(h.head[atUnseenKiB]) * 1024
		}
	}
	if bytes == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Shard.store.options.CallTimeout)
	defer cancel()
	pipeline := c.Shard.store.rdb.Pipeline()
	oldest.queue(ctx, pipeline, 1)
	unseen.queue(ctx, pipeline, maxUnseen)
	_, _ = pipeline.Exec(ctx)
	oldest.ingest()
	unseen.ingest()
}

const (
	maxPrefetchBytes = 4 << 20
	maxUnseen        = 32
)

// A streamRead is one XREAD of several sessions' inboxes.
type streamRead struct {
	handles     []*handle
	keys, after []string
	result      *redis.XStreamSliceCmd
}

func (r *streamRead) add(h *handle, after string) {
	r.handles, r.keys, r.after = append(r.handles, h), append(r.keys, h.key("inbox:")), append(r.after, after)
}

func (r *streamRead) queue(ctx context.Context, pipeline redis.Pipeliner, count int64) {
	if len(r.keys) > 0 {
		r.result = pipeline.XRead(ctx, &redis.XReadArgs{Streams: slices.Concat(r.keys, r.after), Count: count, Block: -1})
	}
}

func (r *streamRead) ingest() {
	if r.result == nil {
		return
	}
	at := 0
	for _, stream := range r.result.Val() {
		at += max(slices.Index(r.keys[at:], stream.Stream), 0) // they come in order, but for those that have nothing
		for _, entry := range stream.Messages {
			for stamp, message := range entry.Values {
				// An entry that came after the claim may be on no replica yet, and a failover would give its seq to another.
				if _, seq, _ := parseStamp(stamp); r.keys[at] == stream.Stream && seq <= r.handles[at].head.lastSeq() {
					r.handles[at].addEntry(stamp, message.(string))
				}
			}
		}
	}
}
