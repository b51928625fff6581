package main

import (
	"context"

	"github.com/laneq/laneq/bench/driver"
)

func (b *bench) pickup(ctx context.Context) error {
	results, err := b.interleave(ctx, b.rounds, b.trials(b.pickupTrial))
	if err != nil {
		return err
	}
	b.report.addTable("Pickup: from a send to its handler's start, on an idle queue", results, p50, p99, redisCPU)
	b.report.compare(results, comparison{"pickup_p50", "Pickup p50", "laneq", p50, above(1)})
	b.report.compare(results, comparison{"pickup_p99", "Pickup p99", "laneq", p99, above(1)})
	return nil
}

func (b *bench) pickupTrial(ctx context.Context, c contender) (figures, error) {
	f, err := b.startFleet(ctx, c.with(c.lone), 0)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	if err := warmUp(ctx, f, driver.Load{Count: 10 * b.samples, Sessions: 10 * b.samples, Senders: 4}); err != nil {
		return nil, err
	}
	load := driver.Load{Count: b.samples, Sessions: b.samples}
	var response driver.Response
	cost, err := b.timeWork(ctx, load.Count, func() (err error) {
		response, err = f.processes[0].Ask(driver.Request{Op: driver.OpPickup, Load: load})
		return err
	})
	if err != nil {
		return nil, err
	}
	measured := latencyFigures(response.Latencies)
	measured[redisCPU] = cost[redisCPU] // shows the price of a pickup that is won by polling
	return measured, f.check(ctx, load)
}
