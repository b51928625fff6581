package main

import (
	"context"
	"log"
	"time"

	"github.com/laneq/laneq/bench/driver"
)

// A system is anything that can be given a load: driver processes, or laneq's own programs.
type system interface {
	send(context.Context, driver.Load) error
	drain(context.Context, driver.Load) error
	check(context.Context, driver.Load) error
}

// spreadTrial times a load on a fresh fleet, and checks what ran.
func (b *bench) spreadTrial(ctx context.Context, c contender, workers int, load driver.Load) (figures, error) {
	f, err := b.startFleet(ctx, c, workers)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	if err := warmUp(ctx, f, load); err != nil {
		return nil, err
	}
	if err := b.profile(f, c); err != nil {
		return nil, err
	}
	before, err := f.askAll(driver.OpStatus)
	if err != nil {
		return nil, err
	}
	measured, err := b.timeLoad(ctx, f, load)
	if err != nil {
		return nil, err
	}
	after, err := f.askAll(driver.OpStatus)
	if err != nil {
		return nil, err
	}
	measured[clientCPU] = microsEach(time.Duration(after.CPU-before.CPU), load.Count)
	return measured, f.check(ctx, load)
}

// warmUp runs a smaller load of the same shape in other sessions, so that
// connections are open, scripts are loaded and Node has compiled its hot code.
func warmUp(ctx context.Context, s system, load driver.Load) error {
	load = driver.Load{First: load.Count, Count: max(load.Count/2, 1), Sessions: max(load.Sessions/2, 1), Senders: load.Senders}
	if err := s.send(ctx, load); err != nil {
		return err
	}
	if err := s.drain(ctx, load); err != nil {
		return err
	}
	return s.check(ctx, load)
}

// timeLoad measures from the first send to the last finish.
func (b *bench) timeLoad(ctx context.Context, s system, load driver.Load) (figures, error) {
	return b.timeWork(ctx, load.Count, func() error {
		if err := s.send(ctx, load); err != nil {
			return err
		}
		return s.drain(ctx, load)
	})
}

func (b *bench) timeWork(ctx context.Context, messages int, work func() error) (figures, error) {
	if err := b.redis.do(ctx, "config", "resetstat"); err != nil {
		return nil, err
	}
	before, err := b.redis.usage(ctx)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return nil, err
	}
	elapsed := time.Since(start)
	after, err := b.redis.usage(ctx)
	if b.commandStats {
		for _, m := range b.redis {
			log.Print(m.Info(ctx, "commandstats").Val())
		}
	}
	return figures{perSecond: float64(messages) / elapsed.Seconds(), redisCPU: microsEach(after.cpu-before.cpu, messages)}, err
}

// profile starts -cpuprofile in laneq's last process, which is always a worker.
func (b *bench) profile(f *fleet, c contender) error {
	if b.cpuProfile == "" || c.isPeer() {
		return nil
	}
	_, err := f.processes[len(f.processes)-1].Ask(driver.Request{Op: driver.OpProfile, Path: b.cpuProfile})
	return err
}

func microsEach(total time.Duration, n int) float64 { return 1000 * millis(total) / float64(n) }
