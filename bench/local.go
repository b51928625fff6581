package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/redisq"
)

// open gives the harness itself a queue, for the workloads that have no peer.
func (b *bench) open(ctx context.Context) (*driver.Laneq, error) {
	return driver.OpenLaneq(ctx, b.redis.addrs(), driver.Followup, 0)
}

// startWorker runs a worker inside the harness, on connections of its own. A failure
// of the worker is logged here and ends the trial by its timeout.
func (b *bench) startWorker(ctx context.Context, config redisq.WorkerConfig, handler redisq.Handler) (stop func(), err error) {
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := q.Work(ctx, config, handler); err != nil {
			log.Print("worker: ", err)
		}
	}()
	return func() {
		cancel()
		<-stopped
		q.Close()
	}, nil
}

// sample collects n timings, after a tenth as many that it throws away.
func sample(n int, measure func(i int) (time.Duration, error)) ([]time.Duration, error) {
	var times []time.Duration
	for i := range withWarmUp(n) {
		d, err := measure(i)
		if err != nil {
			return nil, err
		}
		times = append(times, d)
	}
	return times[len(times)-n:], nil
}

func withWarmUp(n int) int { return n + n/10 }

func timed(f func() error) (time.Duration, error) {
	start := time.Now()
	err := f()
	return time.Since(start), err
}

func abortOne(ctx context.Context, q *driver.Laneq, session, id string) error {
	result, err := q.Abort(ctx, redisq.AbortRequest{Session: session, ID: id})
	if err == nil && !result.Aborted {
		return errors.New("there was nothing to abort for " + id)
	}
	return err
}
