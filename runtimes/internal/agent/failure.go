package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
	"github.com/laneq/laneq/runtimes/internal/setback"
)

const (
	shortestWait = time.Second
	// A limit that lifts later than longestWait is a spent quota, of which the user should hear at once.
	longestWait = time.Hour
)

var (
	errAgentLost  = errors.New("the agent was lost")
	errBrokeOff   = errors.New("the model's answer broke off")
	errEmptyReply = reason.EmptyReply.Because(errors.New("the model gave no answer"))
)

// verdict says what becomes of a run whose attempt has ended with err.
func (t *Turn) verdict(ctx context.Context, err error) error {
	if errors.Is(err, redisq.ErrStalled) && t.waitingOut != nil {
		err = t.waitingOut
	}
	limit, limited := errors.AsType[*rateLimit](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, redisq.ErrTooLarge): // a further attempt would repeat what could not be saved
		return reason.TooLarge.Because(fmt.Errorf("the conversation is too large for the store, which keeps it as it was at its last save: %w", err))
	case errors.Is(err, errAgentLost), errors.Is(err, redisq.ErrUnavailable):
		return setback.Lost(t.run, err)
	case limited && limit.wait <= longestWait:
		return setback.RateLimited(ctx, t.run, err, limit.wait)
	case limited:
		return reason.QuotaExceeded.Because(err)
	case errors.Is(err, errBrokeOff) && t.output.advanced():
		return redisq.Postpone(err, shortestWait) // a long turn outlasts any number of these
	case errors.Is(err, errBrokeOff):
		return redisq.Retry(err)
	}
	switch again, saveErr := t.fallBack(ctx, reason.Of(err)); {
	case saveErr != nil:
		return redisq.Retry(errors.Join(err, saveErr))
	case again:
		return redisq.Postpone(err, 0)
	}
	return err
}

// Classify marks a failed model call with the reason that its text names, or else with the given one.
// Agents pass on most providers' errors only as text.
func Classify(cause error, otherwise reason.Code) error {
	return cmp.Or(reason.OfText(cause.Error()), otherwise).Because(cause)
}

type rateLimit struct {
	error
	wait time.Duration // 0 if unknown
}

func (r *rateLimit) Unwrap() error { return r.error }

// RateLimited makes a turn's outcome hold the lane and have the turn tried again. Without a time
// at which the limit lifts, the wait is the one that the error's text names, if any.
func RateLimited(cause error, lifts time.Time) error {
	if lifts.IsZero() {
		return &rateLimit{cause, statedWait(cause.Error())}
	}
	return &rateLimit{cause, max(time.Until(lifts), shortestWait)}
}

// WaitsOut reports that the agent is silent because of a rate limit. If that lasts
// for the stall timeout, the turn is tried again instead of being given up.
func (t *Turn) WaitsOut(limit error) { t.waitingOut = RateLimited(limit, time.Time{}) }

var waitWording = regexp.MustCompile(
	`(?i)(?:try again in|retry in|retry after|server requested) ~?((?:\d+[hm])*\d+(?:\.\d+)?) ?(?:(ms|s|m|h)|(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)ours?)\b`)

// statedWait reads such words as "try again in 6m0s" and "retry after 20 seconds". It returns 0 if there are none.
func statedWait(text string) time.Duration {
	match := waitWording.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	wait, err := time.ParseDuration(strings.ToLower(match[1] + cmp.Or(match[2:]...)))
	if err != nil {
		return 0
	}
	return max(wait, shortestWait)
}
