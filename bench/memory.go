package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

const (
	waitingBytes  = "bytes per waiting message"
	finishedBytes = "bytes per finished message"
)

// memory measures two shapes, since a session has a cost of its own that its messages share.
func (b *bench) memory(ctx context.Context) error {
	singles := max(b.messages/3, 1)
	for _, load := range []driver.Load{b.spreadLoad(), {Count: singles, Sessions: singles, Senders: concurrency}} {
		results, err := b.interleave(ctx, 1, b.trials(func(ctx context.Context, c contender) (figures, error) {
			return b.memoryTrial(ctx, c, load)
		}))
		if err != nil {
			return err
		}
		shape := fmt.Sprintf("Redis memory, %d to a session", load.Count/load.Sessions)
		b.report.addTable(fmt.Sprintf("%s, with %d-byte texts", shape, b.bytes), results, waitingBytes, finishedBytes)
		for _, r := range results {
			if !r.Peer {
				b.report.addTarget(shape+": "+waitingBytes+", over its text", r.Median[waitingBytes]-float64(b.bytes), atMost(1000))
				b.report.addTarget(shape+": "+finishedBytes+", which keeps no text", r.Median[finishedBytes], atMost(1000))
			}
		}
	}
	return nil
}

func (b *bench) memoryTrial(ctx context.Context, c contender, load driver.Load) (figures, error) {
	f, err := b.startFleet(ctx, c.with(settings{"keep": 1}), 0)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	var memory []float64
	for _, step := range []func() error{
		func() error { return warmUp(ctx, f, load) },
		func() error { return f.sendBacklog(ctx, load) },
		func() error { return f.release(ctx, load) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
		usage, err := b.redis.usage(ctx)
		if err != nil {
			return nil, err
		}
		memory = append(memory, usage.memory/float64(load.Count))
	}
	return figures{waitingBytes: memory[1] - memory[0], finishedBytes: memory[2] - memory[0]}, f.check(ctx, load)
}
