package main

import (
	"context"
	"time"

	"github.com/laneq/laneq/bench/driver"
)

var throughputColumns = []string{perSecond, redisCPU, clientCPU, messagesTimed, secondsTimed}

// A system is anything that can be given a load: driver processes, or laneq's own programs.
type system interface {
	prepare(context.Context, driver.Load) error
	run(context.Context, driver.Load) error // the part that is timed
	check(context.Context, driver.Load) error
	cpu() (time.Duration, error)
	startProfile() error
}

// spreadTrial times a load on a fresh fleet. A peer's work per message does not depend on the
// size of the load, so it gets no more than the time calls for. laneq's does: the more sessions
// there are, the fewer messages a debounce window gathers. It always gets the whole load.
func (b *bench) spreadTrial(ctx context.Context, c contender, workers int, load driver.Load) (figures, error) {
	f, err := b.startFleet(ctx, c, workers)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	return b.timeLoads(ctx, f, load, c.isPeer())
}

// timeLoads runs a load in new sessions again and again, until -messages or -seconds is reached.
// With fitToTime it shrinks the load to what the system will do in the time that is left.
func (b *bench) timeLoads(ctx context.Context, s system, load driver.Load, fitToTime bool) (figures, error) {
	warmUp, err := b.warmUp(ctx, s, load)
	if err != nil {
		return nil, err
	}
	if err := s.startProfile(); err != nil {
		return nil, err
	}
	var total cost
	for rate := warmUp.rate(); total.messages < b.messages && total.elapsed.Seconds() < float64(b.seconds); rate = total.rate() {
		next := load
		if fitToTime {
			const margin = 1.15 // so that one load is usually enough
			fits := int(margin * rate * (float64(b.seconds) - total.elapsed.Seconds()))
			next = load.Resized(min(max(fits, warmUp.messages), load.Count))
		}
		next.First = total.messages
		if err := b.timeLoad(ctx, s, next, &total); err != nil {
			return nil, err
		}
	}
	b.logCommands(&total)
	return figures{
		perSecond: total.rate(), redisCPU: total.redisMicros(), clientCPU: microsEach(total.clientCPU, total.messages),
		messagesTimed: float64(total.messages), secondsTimed: total.elapsed.Seconds(),
	}, nil
}

// warmUp runs a smaller load of the same shape in other sessions, so that
// connections are open, scripts are loaded and Node has compiled its hot code.
func (b *bench) warmUp(ctx context.Context, s system, load driver.Load) (*cost, error) {
	load = load.Resized(min(load.Count/4, 15_000))
	load.First = 1_000_000_000
	spent := &cost{}
	return spent, b.timeLoad(ctx, s, load, spent)
}

// timeLoad adds one load to the total, and checks what ran.
func (b *bench) timeLoad(ctx context.Context, s system, load driver.Load, total *cost) error {
	if err := s.prepare(ctx, load); err != nil {
		return err
	}
	before, err := s.cpu()
	if err != nil {
		return err
	}
	if err := total.measure(ctx, b.redis, load.Count, func() error { return s.run(ctx, load) }); err != nil {
		return err
	}
	after, err := s.cpu()
	if err != nil {
		return err
	}
	total.clientCPU += after - before
	return s.check(ctx, load)
}
