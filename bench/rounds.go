package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"time"
)

// figures are the results of one trial, by name.
type figures map[string]float64

// A trial measures one thing once, starting from an empty Redis.
type trial struct {
	name     string
	peer     bool
	headline bool // gets several rounds by default
	run      func(context.Context) (figures, error)
}

// A result is every round of one trial.
type result struct {
	Name   string    `json:"name"`
	Peer   bool      `json:"peer"`
	Median figures   `json:"median"`
	Rounds []figures `json:"rounds"`
}

const headlineRounds = 3

func (b *bench) roundsOf(t trial) int {
	if t.headline {
		return cmp.Or(b.rounds, headlineRounds)
	}
	return cmp.Or(b.rounds, 1)
}

// interleave runs every trial once per round, each round starting one trial later,
// so that a drift in the machine's speed favours none of them.
func (b *bench) interleave(ctx context.Context, trials []trial) ([]result, error) {
	results := make([]result, len(trials))
	for round := range cmp.Or(b.rounds, headlineRounds) {
		for turn := range trials {
			i := (round + turn) % len(trials)
			if round >= b.roundsOf(trials[i]) {
				continue
			}
			measured, err := b.runTrial(ctx, trials[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", trials[i].name, err)
			}
			log.Printf("  round %d, %s: %s", round+1, trials[i].name, measured)
			results[i].Rounds = append(results[i].Rounds, measured)
		}
	}
	for i, t := range trials {
		results[i].Name, results[i].Peer, results[i].Median = t.name, t.peer, medians(results[i].Rounds)
	}
	return results, nil
}

func (b *bench) runTrial(ctx context.Context, t trial) (figures, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout, errors.New("the trial ran past -timeout"))
	defer cancel()
	if err := b.redis.empty(ctx); err != nil {
		return nil, err
	}
	measured, err := t.run(ctx)
	if err != nil {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	return measured, nil
}

func medians(rounds []figures) figures {
	middle := figures{}
	for name := range rounds[0] {
		var values []float64
		for _, round := range rounds {
			values = append(values, round[name])
		}
		middle[name] = percentile(values, 50)
	}
	return middle
}

// percentile uses the nearest rank, so it is always a value that was seen.
func percentile[T ~int64 | ~float64](values []T, p float64) T {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p*float64(len(values))/100))-1]
}

func latencyFigures[T ~int64](nanoseconds []T) figures {
	return figures{p50: millis(percentile(nanoseconds, 50)), p99: millis(percentile(nanoseconds, 99))}
}

func millis[T ~int64](nanoseconds T) float64 { return float64(nanoseconds) / float64(time.Millisecond) }
