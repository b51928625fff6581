package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// A probe is one run that does nothing but note when signals reach it.
type probe struct {
	q       *driver.Laneq
	session string
	text    string
	run     *redisq.Run
	ctx     context.Context // the handler's
	sent    time.Time
	started time.Time
}

// signals times each signal with pickup as its yardstick, all in the same way.
func (b *bench) signals(ctx context.Context) error {
	signal := func(name string, measure func(context.Context, probe) (time.Duration, error)) trial {
		return trial{name: name, run: func(ctx context.Context) (figures, error) { return b.signalTrial(ctx, measure) }}
	}
	results, err := b.interleave(ctx, b.rounds, []trial{
		signal("Pickup", func(_ context.Context, p probe) (time.Duration, error) { return p.started.Sub(p.sent), nil }),
		signal("Send to steer signal", steerSignal),
		signal("Abort to cancelled context", abortSignal),
		signal("Delta to reader, unbatched", deltaSignal),
	})
	if err != nil {
		return err
	}
	b.report.addTable("Signals to and from a running handler", results, p50, p99)
	for _, r := range results[1:] {
		b.report.addTarget(r.Name+": p99 over pickup's", r.Median[p99]/results[0].Median[p99], atMost(2))
	}
	return nil
}

func (b *bench) signalTrial(ctx context.Context, measure func(context.Context, probe) (time.Duration, error)) (figures, error) {
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer q.Close()
	probes, finish := make(chan probe, 1), make(chan struct{}, 1)
	stop, err := b.startWorker(ctx, redisq.WorkerConfig{DeltaInterval: time.Nanosecond}, func(runCtx context.Context, run *redisq.Run) (redisq.Reply, error) {
		probes <- probe{run: run, ctx: runCtx, started: time.Now()}
		_, err := receive(ctx, finish)
		return redisq.Reply{}, err
	})
	if err != nil {
		return nil, err
	}
	defer stop()
	defer close(finish)
	text := driver.Text(b.bytes)
	times, err := sample(b.samples, func(i int) (time.Duration, error) {
		time.Sleep(driver.PickupGap)
		session, sent := fmt.Sprint("s", i), time.Now()
		if err := q.Sender(text)(ctx, session, "first"); err != nil {
			return 0, err
		}
		p, err := receive(ctx, probes)
		if err != nil {
			return 0, err
		}
		p.q, p.session, p.text, p.sent = q, session, text, sent
		d, err := measure(ctx, p)
		finish <- struct{}{}
		if err != nil {
			return 0, err
		}
		return d, awaitZero(ctx, func() (int, error) { return q.Unfinished(ctx) })
	})
	if err != nil {
		return nil, err
	}
	return latencyFigures(times), nil
}

// race times from the start of cause to the effect, which may come before cause returns.
func race(ctx context.Context, effect <-chan struct{}, cause func() error) (time.Duration, error) {
	arrived := make(chan time.Time, 1)
	go func() {
		if _, err := receive(ctx, effect); err == nil {
			arrived <- time.Now()
		}
	}()
	time.Sleep(driver.PickupGap)
	if len(arrived) > 0 {
		return 0, errors.New("a signal came before its cause")
	}
	start := time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	at, err := receive(ctx, arrived)
	return at.Sub(start), err
}

func steerSignal(ctx context.Context, p probe) (time.Duration, error) {
	d, err := race(ctx, p.run.Steering(), func() error {
		_, err := p.q.Send(ctx, redisq.Message{Session: p.session, ID: "steer", Text: p.text, Queue: modes.Settings{Mode: modes.Steer}})
		return err
	})
	if err != nil {
		return 0, err
	}
	steers, err := p.run.TakeSteering(ctx)
	if err == nil && len(steers) != 1 {
		err = fmt.Errorf("took %d steers after the signal of one", len(steers))
	}
	return d, err
}

func abortSignal(ctx context.Context, p probe) (time.Duration, error) {
	return race(ctx, p.ctx.Done(), func() error { return abortOne(ctx, p.q, p.session, "first") })
}

func deltaSignal(ctx context.Context, p probe) (time.Duration, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	caughtUp, read := make(chan struct{}), make(chan struct{})
	go func() {
		for event, err := range p.q.Events(ctx, p.session, "") {
			switch {
			case err != nil:
				cancel(err)
			case event.Type == redisq.EventStarted:
				close(caughtUp)
			case event.Type == redisq.EventDelta:
				close(read)
				return
			}
		}
	}()
	if _, err := receive(ctx, caughtUp); err != nil {
		return 0, err
	}
	return race(ctx, read, func() error {
		p.run.Write(p.text)
		return nil
	})
}
