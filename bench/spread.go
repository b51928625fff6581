package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

// concurrency is both the sends in flight and the runs at once, for every contender.
const concurrency = 64

func (b *bench) spreadLoad() driver.Load {
	return driver.Load{Count: b.messages, Sessions: max(b.messages/10, 1), Senders: concurrency}
}

func (b *bench) spread(ctx context.Context) error {
	var trials []trial
	for _, c := range b.contenders {
		if c.overHTTP {
			if err := b.buildPrograms(); err != nil {
				return err
			}
		}
		trials = append(trials, c.trial(func(ctx context.Context, c contender) (figures, error) {
			if c.overHTTP {
				return b.httpTrial(ctx, c.settings["batch"])
			}
			return b.spreadTrial(ctx, c, c.settings["split"], b.spreadLoad())
		}))
	}
	results, err := b.interleave(ctx, b.rounds, trials)
	if err != nil {
		return err
	}
	load := b.spreadLoad()
	b.report.addTable(fmt.Sprintf("Spread: %s messages over %s sessions", formatNumber(load.Count), formatNumber(load.Sessions)), results, perSecond, redisCPU, clientCPU)
	b.report.compare(results, comparison{"throughput", "Spread throughput", "laneq", perSecond, atLeast(2.5)})
	b.report.compare(results, comparison{"redis_cpu", "Redis CPU per message", "laneq", redisCPU, atLeast(2.5)})
	b.report.compare(results, comparison{"throughput_steer", "Spread throughput, steer mode", steerName, perSecond, atLeast(2.5)})
	b.report.compare(results, comparison{"throughput_defaults", "Spread throughput, steer mode with debounce", defaultsName, perSecond, atLeast(2.5)})
	b.report.compare(results, comparison{"http_throughput", "Spread throughput through HTTP", httpName, perSecond, atLeast(1)})
	return nil
}

func (b *bench) fourWorkers(ctx context.Context) error {
	results, err := b.interleave(ctx, b.rounds, b.trials(func(ctx context.Context, c contender) (figures, error) {
		return b.spreadTrial(ctx, c.with(c.four), 4, b.spreadLoad())
	}))
	if err != nil {
		return err
	}
	b.report.addTable("Spread, with a sending process and four worker processes", results, perSecond, redisCPU, clientCPU)
	b.report.compare(results, comparison{"throughput_four_workers", "Spread throughput, four workers", "laneq", perSecond, atLeast(2.5)})
	return nil
}

// longMessages is spread with fewer and larger messages.
func (b *bench) longMessages(ctx context.Context) error {
	long := *b
	long.bytes, long.messages = 32<<10, max(b.messages/15, 1)
	results, err := b.interleave(ctx, b.rounds, b.trials(func(ctx context.Context, c contender) (figures, error) {
		return long.spreadTrial(ctx, c.with(c.long), c.settings["split"], long.spreadLoad())
	}))
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Spread with %s messages of %d KiB", formatNumber(long.messages), long.bytes>>10), results, perSecond, redisCPU, clientCPU)
	b.report.compare(results, comparison{"throughput_long", "Spread throughput, long messages", "laneq", perSecond, atLeast(2.5)})
	return nil
}
