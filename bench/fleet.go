package main

import (
	"context"
	"time"

	"github.com/laneq/laneq/bench/driver"
)

// A fleet is the driver processes of one contender for one trial.
type fleet struct {
	processes []*driver.Process // the first one sends
	bytes     int
	ordered   bool
	profile   string // the file for a CPU profile, if one is wanted
}

// startFleet shares the handlers between worker processes. With none, the sender works too.
func (b *bench) startFleet(ctx context.Context, c contender, workers int) (*fleet, error) {
	handlers := c.settings["handlers"]
	f := &fleet{bytes: b.bytes, ordered: c.ordered || handlers == 1}
	if !c.isPeer() && !c.overHTTP && c.build == b.tree {
		f.profile = b.cpuProfile
	}
	shares := []int{handlers}
	if workers > 0 {
		shares = []int{0}
		for range workers {
			shares = append(shares, max(handlers/workers, 1))
		}
	}
	for _, share := range shares {
		p, err := driver.Start(ctx, c.build.path("driver"), driver.Options{Queue: c.queue, Redis: b.redis.addrs(), Bytes: b.bytes, Concurrency: share, Settings: c.settings})
		if err != nil {
			f.stop()
			return nil, err
		}
		f.processes = append(f.processes, p)
	}
	// A driver answers once it has connected.
	if _, err := f.askAll(driver.OpStatus); err != nil {
		f.stop()
		return nil, err
	}
	return f, nil
}

func (f *fleet) stop() {
	for _, p := range f.processes {
		p.Stop()
	}
}

// askAll adds up the answers of every process.
func (f *fleet) askAll(op driver.Op) (sum driver.Response, err error) {
	for _, p := range f.processes {
		response, err := p.Ask(driver.Request{Op: op})
		if err != nil {
			return sum, err
		}
		sum.Ran += response.Ran
		sum.CPU += response.CPU
		sum.Runs = append(sum.Runs, response.Runs...)
	}
	return sum, nil
}

func (f *fleet) cpu() (time.Duration, error) {
	status, err := f.askAll(driver.OpStatus)
	return time.Duration(status.CPU), err
}

// startProfile profiles the last process, which is always a worker.
func (f *fleet) startProfile() error {
	if f.profile == "" {
		return nil
	}
	_, err := f.processes[len(f.processes)-1].Ask(driver.Request{Op: driver.OpProfile, Path: f.profile})
	return err
}

func (f *fleet) prepare(context.Context, driver.Load) error { return nil }

// run lasts from the first send to the last finish.
func (f *fleet) run(ctx context.Context, load driver.Load) error {
	if err := f.send(load); err != nil {
		return err
	}
	return f.drain(ctx, load)
}

func (f *fleet) send(load driver.Load) error {
	_, err := f.processes[0].Ask(driver.Request{Op: driver.OpSend, Load: load})
	return err
}

// drain returns when the queue itself says that the load has finished. Redis is asked
// only once the handlers have seen it all, so that asking costs the contender nothing.
func (f *fleet) drain(ctx context.Context, load driver.Load) error {
	return awaitZero(ctx, func() (int, error) {
		status, err := f.askAll(driver.OpStatus)
		if err != nil || status.Ran < load.Count {
			return load.Count - status.Ran, err
		}
		return f.unfinished()
	})
}

func (f *fleet) unfinished() (int, error) {
	response, err := f.processes[0].Ask(driver.Request{Op: driver.OpUnfinished})
	return response.Unfinished, err
}

func (f *fleet) check(_ context.Context, load driver.Load) error {
	all, err := f.askAll(driver.OpRuns)
	if err != nil {
		return err
	}
	return checkRuns(load, f.bytes, all.Runs, f.ordered)
}
