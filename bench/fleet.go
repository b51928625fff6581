package main

import (
	"context"

	"github.com/laneq/laneq/bench/driver"
)

// A fleet is the driver processes of one contender for one trial.
type fleet struct {
	processes []*driver.Process // the first one sends
	bytes     int
	ordered   bool
}

// startFleet shares the handlers between worker processes. With none, the sender works too.
func (b *bench) startFleet(ctx context.Context, c contender, workers int) (*fleet, error) {
	handlers := c.settings["handlers"]
	f := &fleet{bytes: b.bytes, ordered: c.ordered || handlers == 1}
	shares := []int{handlers}
	if workers > 0 {
		shares = []int{0}
		for range workers {
			shares = append(shares, max(handlers/workers, 1))
		}
	}
	for _, share := range shares {
		p, err := driver.Start(ctx, driver.Options{Queue: c.queue, Redis: b.redis.addrs(), Bytes: b.bytes, Concurrency: share, Settings: c.settings})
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

func (f *fleet) send(_ context.Context, load driver.Load) error {
	_, err := f.processes[0].Ask(driver.Request{Op: driver.OpSend, Load: load})
	return err
}

// sendBacklog sends while the handlers are held. They stay so until release.
func (f *fleet) sendBacklog(ctx context.Context, load driver.Load) error {
	if _, err := f.askAll(driver.OpHold); err != nil {
		return err
	}
	return f.send(ctx, load)
}

func (f *fleet) release(ctx context.Context, load driver.Load) error {
	if _, err := f.askAll(driver.OpRelease); err != nil {
		return err
	}
	return f.drain(ctx, load)
}

// drain returns when the queue itself says that the load has finished. Redis is asked
// only once the handlers have seen it all, so that asking costs the contender nothing.
func (f *fleet) drain(ctx context.Context, load driver.Load) error {
	return awaitZero(ctx, func() (int, error) {
		status, err := f.askAll(driver.OpStatus)
		if err != nil || status.Ran < load.Count {
			return load.Count - status.Ran, err
		}
		status, err = f.processes[0].Ask(driver.Request{Op: driver.OpUnfinished})
		return status.Unfinished, err
	})
}

func (f *fleet) check(_ context.Context, load driver.Load) error {
	all, err := f.askAll(driver.OpRuns)
	if err != nil {
		return err
	}
	return checkRuns(load, f.bytes, all.Runs, f.ordered)
}
