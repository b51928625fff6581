package diagnostics

import (
	"context"

	"github.com/laneq/laneq/redisq"
)

// SweepPages is how many pages of all sessions a turn reads.
const SweepPages = sweepPages

// Turns returns a function that takes one turn of a watchdog whose pages hold one session.
func Turns(q *redisq.Queue, t Thresholds) func(context.Context) error {
	w := watchdog{queue: q, thresholds: t.withDefaults(), pageSize: 1}
	return w.turn
}
