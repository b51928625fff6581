package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

func (b *bench) hot(ctx context.Context) error {
	// Filling the session is not timed, so several senders do it.
	senders := min(16, b.hotMessages)
	load := driver.Load{Count: b.hotMessages, Sessions: senders, Senders: senders, Merged: true}
	return b.hold(ctx, contest{
		workload: "hot", headline: true, columns: throughputColumns,
		title: fmt.Sprintf("Hot: one session with %s waiting", formatNumber(b.hotMessages)),
		run: func(ctx context.Context, c contender) (figures, error) {
			f, err := b.startFleet(ctx, c, 0)
			if err != nil {
				return nil, err
			}
			defer f.stop()
			return b.timeLoads(ctx, backlogged{f}, load, false)
		},
		toPeers:    []comparison{{"hot_session", "Hot session", followupName, perSecond, goals{target: above(1)}}},
		toBaseline: []comparison{{"hot_session", "Hot session", followupName, perSecond, goals{floor: atLeast(1)}}},
	})
}

// backlogged is a fleet that starts work only when the whole load is waiting.
type backlogged struct{ *fleet }

func (f backlogged) prepare(_ context.Context, load driver.Load) error {
	if _, err := f.askAll(driver.OpHold); err != nil {
		return err
	}
	return f.send(load)
}

func (f backlogged) run(ctx context.Context, load driver.Load) error {
	if _, err := f.askAll(driver.OpRelease); err != nil {
		return err
	}
	return f.drain(ctx, load)
}
