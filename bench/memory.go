package main

import (
	"context"
	"fmt"
)

const (
	waitingBytes  = "bytes per waiting message"
	finishedBytes = "bytes per finished message"
)

func (b *bench) memory(ctx context.Context) error {
	results, err := b.interleave(ctx, 1, b.trials(b.memoryTrial))
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Redis memory, with %d-byte texts", b.bytes), results, waitingBytes, finishedBytes)
	for _, r := range results {
		if !r.Peer {
			b.report.addTarget("Redis bytes per waiting message, over its text", r.Median[waitingBytes]-float64(b.bytes), atMost(1000))
			b.report.addTarget("Redis bytes per finished message, which keeps no text", r.Median[finishedBytes], atMost(1000))
		}
	}
	return nil
}

func (b *bench) memoryTrial(ctx context.Context, c contender) (figures, error) {
	f, err := b.startFleet(ctx, c.with(settings{"keep": 1}), 0)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	load := b.spreadLoad()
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
