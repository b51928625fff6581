package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/laneq/laneq/bench/driver"
)

// concurrency is both the sends in flight and the runs at once, for every contender.
const concurrency = 64

// A system is anything that can be given a load: driver processes, or laneq's own programs.
type system interface {
	send(context.Context, driver.Load) error
	drain(context.Context, driver.Load) error
	check(context.Context, driver.Load) error
}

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
			return b.spreadTrial(ctx, c, c.settings["split"])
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
		return b.spreadTrial(ctx, c.with(c.four), 4)
	}))
	if err != nil {
		return err
	}
	b.report.addTable("Spread, with a sending process and four worker processes", results, perSecond, redisCPU, clientCPU)
	b.report.compare(results, comparison{"throughput_four_workers", "Spread throughput, four workers", "laneq", perSecond, atLeast(2.5)})
	return nil
}

func (b *bench) spreadTrial(ctx context.Context, c contender, workers int) (figures, error) {
	f, err := b.startFleet(ctx, c, workers)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	load := b.spreadLoad()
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
	if err := b.redis.ConfigResetStat(ctx).Err(); err != nil {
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
		log.Print(b.redis.Info(ctx, "commandstats").Val())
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
