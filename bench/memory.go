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
	singles := max(b.storedMessages/3, 1)
	for _, load := range []driver.Load{spreadLoad(b.storedMessages), {Count: singles, Sessions: singles, Senders: concurrency}} {
		shape := fmt.Sprintf("Redis memory, %d to a session", load.Count/load.Sessions)
		results, err := b.compete(ctx, contest{
			workload: "memory", title: fmt.Sprintf("%s, with %d-byte texts", shape, b.bytes), columns: []string{waitingBytes, finishedBytes},
			run: func(ctx context.Context, c contender) (figures, error) { return b.memoryTrial(ctx, c, load) },
		})
		if err != nil {
			return err
		}
		if measured, ran := mediansOf(results, followupName); ran {
			b.report.addTargets(shape+": "+waitingBytes+", over its text", measured[waitingBytes]-float64(b.bytes), goals{floor: atMost(1000)})
			b.report.addTargets(shape+": "+finishedBytes+", which keeps no text", measured[finishedBytes], goals{floor: atMost(1000)})
		}
	}
	return nil
}

func (b *bench) memoryTrial(ctx context.Context, c contender, load driver.Load) (figures, error) {
	f, err := b.startFleet(ctx, c, 0)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	var memory []float64
	for _, step := range []func() error{
		func() error {
			// A larger warm-up leaves less of what a queue allocates once to be counted.
			_, err := b.warmUp(ctx, f, load.Resized(2*load.Count))
			return err
		},
		func() error { return backlogged{f}.prepare(ctx, load) },
		func() error { return backlogged{f}.run(ctx, load) },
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
