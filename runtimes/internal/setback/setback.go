// Package setback says what becomes of a run when its agent or provider lets it down.
// Each function returns the error for the handler to return.
package setback

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// guessedPause spreads a run's three attempts over a minute, the period of most providers' limits.
const guessedPause = 30 * time.Second

// Lost treats an agent that vanished in the middle of a run as the queue treats a worker that did.
func Lost(run *redisq.Run, cause error) error {
	cause = reason.AgentLost.Because(cause)
	if slices.ContainsFunc(run.Messages, func(m redisq.Message) bool { return m.OnLost == redisq.OnLostFail }) {
		return cause
	}
	return redisq.Retry(cause)
}

// RateLimited holds the run's lane for the time that the provider named, and tries again. With no time
// named it guesses one and counts a failure, since such a limit may never lift.
func RateLimited(ctx context.Context, run *redisq.Run, cause error, retryAfter time.Duration) error {
	cause = reason.RateLimited.Because(cause)
	if retryAfter == 0 {
		return redisq.Retry(errors.Join(cause, run.HoldLane(ctx, guessedPause)))
	}
	return redisq.Postpone(errors.Join(cause, run.HoldLane(ctx, retryAfter)), retryAfter)
}
