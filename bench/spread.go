package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

// concurrency is both the sends in flight and the runs at once, for every contender.
const concurrency = 64

// spreadLoad has ten messages to a session.
func spreadLoad(messages int) driver.Load {
	return driver.Load{Count: 10, Sessions: 1, Senders: concurrency}.Resized(messages)
}

func (b *bench) spread(ctx context.Context) error {
	load := spreadLoad(b.messages)
	aheadOfPeers := goals{floor: atLeast(1.2), target: atLeast(2)}
	return b.hold(ctx, contest{
		workload: "spread", headline: true, columns: throughputColumns,
		title: "Spread: ten messages to a session, with laneq in followup mode unless another is named",
		run: func(ctx context.Context, c contender) (figures, error) {
			if c.overHTTP {
				return b.httpTrial(ctx, c, load)
			}
			return b.spreadTrial(ctx, c, c.settings["split"], load)
		},
		toPeers: []comparison{
			{"throughput_defaults", "Spread in the default mode", defaultsName, perSecond, aheadOfPeers},
			{"throughput", "Spread in followup mode", followupName, perSecond, aheadOfPeers},
			{"redis_cpu", "Spread in followup mode", followupName, redisCPU, goals{}},
			{"throughput_steer", "Spread in steer mode without debounce", steerName, perSecond, goals{}},
			{"http_throughput", "Spread through HTTP", httpName, perSecond, goals{target: above(1)}},
		},
		toBaseline: []comparison{
			{"throughput_defaults", "Spread in the default mode", defaultsName, perSecond, goals{floor: atLeast(2), target: atLeast(4)}},
			{"http_throughput", "Spread through HTTP", httpName, perSecond, goals{floor: atLeast(1)}},
		},
	})
}

func (b *bench) fourWorkers(ctx context.Context) error {
	return b.hold(ctx, contest{
		workload: "four", title: "Spread, with a sending process and four worker processes", columns: throughputColumns,
		run: func(ctx context.Context, c contender) (figures, error) {
			return b.spreadTrial(ctx, c, 4, spreadLoad(b.messages))
		},
		toPeers: []comparison{{"throughput_four_workers", "Spread with four workers", followupName, perSecond, goals{}}},
	})
}

// longMessages is spread with larger messages, in loads that are small enough for Redis to hold.
func (b *bench) longMessages(ctx context.Context) error {
	long := *b
	long.bytes = 32 << 10
	return b.hold(ctx, contest{
		workload: "long", title: fmt.Sprintf("Spread with messages of %d KiB", long.bytes>>10), columns: throughputColumns,
		run: func(ctx context.Context, c contender) (figures, error) {
			return long.spreadTrial(ctx, c, c.settings["split"], spreadLoad(b.messages/20))
		},
		toPeers: []comparison{{"throughput_long", "Spread with long messages", followupName, perSecond, goals{}}},
	})
}
