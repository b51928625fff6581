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

// A probe is one run that does nothing but let signals be timed.
type probe struct {
	q       *driver.Laneq // the sender's
	text    string
	run     *redisq.Run
	ctx     context.Context // the handler's
	sent    time.Time
	started time.Time
}

// signals are timed in this order on every probe. Pickup is the yardstick of the others.
var signals = []struct {
	name    string
	measure func(context.Context, probe) (time.Duration, error)
}{
	{"Pickup", func(_ context.Context, p probe) (time.Duration, error) { return p.started.Sub(p.sent), nil }},
	{"Delta to reader, unbatched", deltaSignal},
	{"Send to steer signal", steerSignal},
	{"Abort to cancelled context", abortSignal},
}

func (b *bench) signals(ctx context.Context) error {
	rows := make([]result, len(signals))
	_, err := b.interleave(ctx, []trial{{name: "pickup", run: func(ctx context.Context) (figures, error) {
		times, err := b.timeSignals(ctx)
		if err != nil {
			return nil, err
		}
		for i := range rows {
			rows[i].Rounds = append(rows[i].Rounds, latencyFigures(times[i]))
		}
		return latencyFigures(times[0]), nil
	}}})
	if err != nil {
		return err
	}
	for i := range rows {
		rows[i].Name, rows[i].Median = signals[i].name, medians(rows[i].Rounds)
	}
	b.report.addTable("Signals to and from a running handler", rows, p50, p99)
	for _, r := range rows[1:] {
		b.report.addTargets(r.Name+": p99 over pickup's", r.Median[p99]/rows[0].Median[p99], goals{target: atMost(2)})
	}
	return nil
}

// timeSignals returns the samples of each signal.
func (b *bench) timeSignals(ctx context.Context) ([][]time.Duration, error) {
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer q.Close()
	probes := make(chan probe, 1)
	config := redisq.WorkerConfig{DeltaInterval: time.Nanosecond, ShutdownGrace: time.Millisecond}
	stop, err := b.startWorker(ctx, config, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		probes <- probe{run: run, ctx: ctx, started: time.Now()}
		<-ctx.Done()
		return redisq.Reply{}, context.Cause(ctx)
	})
	if err != nil {
		return nil, err
	}
	defer stop()
	text, times := driver.Text(b.bytes), make([][]time.Duration, len(signals))
	for n := range withWarmUp(b.samples) {
		time.Sleep(driver.PickupGap)
		session, sent := fmt.Sprint("s", n), time.Now()
		if err := q.Sender(text)(ctx, session, "first"); err != nil {
			return nil, err
		}
		p, err := receive(ctx, probes)
		if err != nil {
			return nil, err
		}
		p.q, p.text, p.sent = q, text, sent
		for i, signal := range signals {
			d, err := signal.measure(ctx, p)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", signal.name, err)
			}
			times[i] = append(times[i], d)
		}
		// A pickup that overlapped this run's end would flatter the other signals.
		if err := awaitZero(ctx, func() (int, error) { return q.Unfinished(ctx) }); err != nil {
			return nil, err
		}
	}
	for i := range times {
		times[i] = times[i][len(times[i])-b.samples:]
	}
	return times, nil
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
		_, err := p.q.Send(ctx, redisq.Message{Session: p.run.Session, ID: "steer", Text: p.text, Queue: modes.Settings{Mode: modes.Steer}})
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
	return race(ctx, p.ctx.Done(), func() error { return abortOne(ctx, p.q, p.run.Session, "first") })
}

func deltaSignal(ctx context.Context, p probe) (time.Duration, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	caughtUp, read := make(chan struct{}), make(chan struct{})
	// A first word shows when the reader has reached the end of the log.
	const firstWord = "-"
	p.run.Write(firstWord)
	go func() {
		for event, err := range p.q.Events(ctx, p.run.Session, "") {
			switch {
			case err != nil:
				cancel(err)
			case event.Type == redisq.EventDelta && event.Text == firstWord:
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
