// Package echo is an agent that says back what it is told. It needs no model,
// so it suits demonstrations, smoke tests and benchmarks.
package echo

import (
	"context"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
)

// Config sets the agent's pace.
type Config struct {
	// Delay is the pause before each word, which leaves a person time to steer
	// or interrupt. With zero the reply is immediate: the run has no boundary,
	// and makes no Redis call of its own.
	Delay time.Duration
}

// New returns a handler that replies with the turn's prompt, followed by each
// steer that it takes.
func New(cfg Config) redisq.Handler {
	if cfg.Delay <= 0 {
		return atOnce
	}
	return cfg.wordByWord
}

func atOnce(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
	return redisq.Reply{Text: run.Prompt()}, nil
}

func (c Config) wordByWord(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	unsaid := words(run.Prompt())
	for {
		if len(unsaid) > 0 {
			select {
			case <-ctx.Done():
				return redisq.Reply{}, context.Cause(ctx)
			case <-time.After(c.Delay):
			}
			run.Write(unsaid[0])
			unsaid = unsaid[1:]
		}
		if len(unsaid) > 0 && !steerOffered(run) {
			continue
		}
		steers, err := run.TakeSteering(ctx)
		if err != nil {
			return redisq.Reply{}, err
		}
		if len(unsaid) == 0 && len(steers) == 0 {
			return redisq.Reply{}, nil
		}
		for _, steer := range steers {
			if len(unsaid) > 0 {
				steer.Text = "\n" + steer.Text
			}
			unsaid = append(unsaid, words(steer.Text)...)
		}
	}
}

func steerOffered(run *redisq.Run) bool {
	select {
	case <-run.Steering():
		return true
	default:
		return false
	}
}

// words keeps the spaces, so that the pieces add up to the text.
func words(text string) []string { return strings.SplitAfter(text, " ") }
