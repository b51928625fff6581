package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

func (b *bench) hot(ctx context.Context) error {
	results, err := b.interleave(ctx, b.rounds, b.trials(b.hotTrial))
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Hot: one session with %s waiting", formatNumber(b.hotMessages)), results, perSecond, redisCPU)
	b.report.compare(results, comparison{"hot_session", "Hot session", "laneq", perSecond, above(1)})
	return nil
}

func (b *bench) hotTrial(ctx context.Context, c contender) (figures, error) {
	// BullMQ and asynq keep order only by running one message at a time, and GroupMQ is fastest so.
	if c = c.with(c.lone); c.isPeer() {
		c.settings["handlers"] = 1
	}
	f, err := b.startFleet(ctx, c, 0)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	load := driver.Load{Count: b.hotMessages, Sessions: 1, Senders: 1}
	if err := warmUp(ctx, f, load); err != nil {
		return nil, err
	}
	if err := f.sendBacklog(ctx, load); err != nil {
		return nil, err
	}
	if err := b.profile(f, c); err != nil {
		return nil, err
	}
	measured, err := b.timeWork(ctx, load.Count, func() error { return f.release(ctx, load) })
	if err != nil {
		return nil, err
	}
	return measured, f.check(ctx, load)
}
