package main

import (
	"context"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
)

// agent calls its model until no further message has arrived in the meantime.
type agent struct {
	think func(ctx context.Context, heard []string) (answer string, err error)
}

func (a agent) handle(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	var heard []string
	for _, input := range run.Inputs() {
		heard = append(heard, input.Text)
	}
	for {
		run.Progress(redisq.ActivityModel)
		answer, err := a.think(ctx, heard)
		if err != nil {
			return redisq.Reply{}, err
		}
		steers, err := run.TakeSteering(ctx)
		if err != nil {
			return redisq.Reply{}, redisq.Retry(err)
		}
		if len(steers) == 0 {
			return redisq.Reply{Text: answer}, nil
		}
		for _, steer := range steers {
			heard = append(heard, steer.Input().Text)
		}
	}
}

// slowModel stands in for a language model, and leaves a person time to steer it.
func slowModel(ctx context.Context, heard []string) (string, error) {
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-time.After(3 * time.Second):
		return "I heard: " + strings.Join(heard, "; "), nil
	}
}
