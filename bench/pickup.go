package main

import (
	"context"

	"github.com/laneq/laneq/bench/driver"
)

func (b *bench) pickup(ctx context.Context) error {
	return b.hold(ctx, contest{
		workload: "pickup", headline: true, run: b.pickupTrial,
		title:   "Pickup: from a send to its handler's start, on an idle queue",
		columns: []string{p50, p99, redisCPU},
		toPeers: []comparison{
			{"pickup_p50", "Pickup", followupName, p50, goals{}},
			{"pickup_p99", "Pickup", followupName, p99, goals{target: above(1)}},
		},
		toBaseline: []comparison{{"pickup_p99", "Pickup", followupName, p99, goals{floor: atMost(1)}}},
	})
}

func (b *bench) pickupTrial(ctx context.Context, c contender) (figures, error) {
	f, err := b.startFleet(ctx, c, 0)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	if _, err := b.warmUp(ctx, f, driver.Load{Count: 20 * b.samples, Sessions: 20 * b.samples, Senders: 4}); err != nil {
		return nil, err
	}
	load := driver.Load{Count: b.samples, Sessions: b.samples}
	var response driver.Response
	var spent cost
	err = spent.measure(ctx, b.redis, load.Count, func() (err error) {
		response, err = f.processes[0].Ask(driver.Request{Op: driver.OpPickup, Load: load})
		return err
	})
	if err != nil {
		return nil, err
	}
	b.logCommands(&spent)
	measured := latencyFigures(response.Latencies)
	measured[redisCPU] = spent.redisMicros() // shows the price of a pickup that is won by polling
	return measured, f.check(ctx, load)
}
