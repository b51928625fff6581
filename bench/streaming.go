package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/redisq"
)

const (
	peakRuns     = "runs at once"
	restarts     = "runs restarted"
	memoryPerRun = "worker KB per run"
	cpuPerWord   = "Redis CPU µs per word"
	lagP50       = "word to reader, p50 ms"
	lagP99       = "word to reader, p99 ms"
)

func (b *bench) streaming(ctx context.Context) error {
	results, err := b.interleave(ctx, []trial{{name: "laneq", run: b.streamingTrial}})
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Streaming: %s runs on one worker, a word every %d ms for %d s, %s readers",
		formatNumber(b.runs), b.deltaMillis, b.streamSeconds, formatNumber(min(b.readers, b.runs))),
		results, peakRuns, restarts, memoryPerRun, cpuPerWord, lagP50, lagP99)
	measured := results[0].Median
	b.report.addTargets("Streaming: runs at once", measured[peakRuns], goals{floor: atLeast(float64(b.runs))})
	b.report.addTargets("Streaming: runs restarted by a lost lease", measured[restarts], goals{floor: atMost(0)})
	b.report.addTargets("Streaming: worker KB per run", measured[memoryPerRun], goals{floor: under(50)})
	return nil
}

func (b *bench) streamingTrial(ctx context.Context) (figures, error) {
	words := max(b.streamSeconds*1000/b.deltaMillis, 1)
	c := contender{queue: "laneq", ordered: true, build: b.tree, settings: settings{"handlers": b.runs, "deltas": words, "deltaMs": b.deltaMillis}}
	f, err := b.startFleet(ctx, c, 1)
	if err != nil {
		return nil, err
	}
	defer f.stop()
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer q.Close()
	worker := f.processes[1]
	before, err := worker.Ask(driver.Request{Op: driver.OpStatus})
	if err != nil {
		return nil, err
	}

	load := driver.Load{Count: b.runs, Sessions: b.runs, Senders: concurrency}
	lags := make([][]time.Duration, min(b.readers, b.runs))
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range lags {
		group.Go(func() (err error) {
			lags[i], err = readWords(groupCtx, q, load.Session(i*b.runs/len(lags)), words)
			return err
		})
	}
	peak := 0
	group.Go(func() error {
		if err := f.send(load); err != nil {
			return err
		}
		return awaitZero(groupCtx, func() (int, error) {
			lane, err := q.Lane(groupCtx, driver.Lane)
			peak = max(peak, lane.Active)
			return lane.Depth, err
		})
	})
	var spent cost
	if err := spent.measure(ctx, b.redis, b.runs*words, group.Wait); err != nil {
		return nil, err
	}
	b.logCommands(&spent)

	after, err := worker.Ask(driver.Request{Op: driver.OpStatus})
	if err != nil {
		return nil, err
	}
	lag := latencyFigures(slices.Concat(lags...))
	measured := figures{
		peakRuns: float64(peak), restarts: float64(after.Ran - b.runs), lagP50: lag[p50], lagP99: lag[p99], cpuPerWord: spent.redisMicros(),
		memoryPerRun: float64(after.PeakMemory-before.PeakMemory) / 1000 / float64(b.runs),
	}
	if after.Ran > b.runs {
		return measured, nil // running again after a lost lease is a missed target, not a broken promise
	}
	return measured, f.check(ctx, load)
}

// readWords follows a run to its end, and returns how late each word was.
func readWords(ctx context.Context, q *driver.Laneq, session string, want int) (lags []time.Duration, err error) {
	for event, err := range q.Events(ctx, session, "") {
		if err != nil {
			return nil, err
		}
		switch event.Type {
		case redisq.EventRetrying:
			lags = nil
		case redisq.EventDelta:
			for word := range strings.FieldsSeq(event.Text) {
				written, err := strconv.ParseInt(word, 10, 64)
				if err != nil {
					return nil, err
				}
				lags = append(lags, time.Since(time.UnixMilli(written)))
			}
		case redisq.EventFinished:
			if event.State != redisq.Completed || len(lags) != want {
				return nil, fmt.Errorf("session %s ended %s after its reader saw %d of %d words", session, event.State, len(lags), want)
			}
			return lags, nil
		}
	}
	return nil, context.Cause(ctx)
}
