// Package reason gives a failed run a stable code as its reason, on which a gateway can switch.
//
// A runtime marks an error with [Code.Because] where it learns the cause, and passes
// whatever its handler is about to return through [Report].
package reason

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/laneq/laneq/redisq"
)

// A Code is a run's reason. Gateways depend on these values, and docs/runtimes.md explains each.
type Code string

// The codes of the built-in runtimes.
const (
	ContentFilter   Code = "content_filter"
	ContextOverflow Code = "context_overflow"
	EmptyReply      Code = "empty_reply"
	OutputLimit     Code = "output_limit"
	ToolLimit       Code = "tool_limit"
	TooLarge        Code = "too_large"
	RateLimited     Code = "rate_limited"
	QuotaExceeded   Code = "quota_exceeded"
	Unauthorized    Code = "unauthorized"
	Refused         Code = "refused"
	Unavailable     Code = "unavailable"
	AgentLost       Code = "agent_lost"
	AgentError      Code = "agent_error"
)

// Because marks an error with the code, and leaves its text as it is. The last mark counts.
func (c Code) Because(cause error) error { return marked{cause, c} }

type marked struct {
	error
	code Code
}

func (m marked) Unwrap() error { return m.error }

// Of returns the code for an error. Without a mark, that is mostly [AgentError].
func Of(err error) Code {
	switch m, isMarked := errors.AsType[marked](err); {
	case isMarked:
		return m.code
	case errors.Is(err, redisq.ErrTooLarge):
		return TooLarge
	case errors.Is(err, redisq.ErrUnavailable):
		return Unavailable
	}
	return AgentError
}

// OfStatus returns the code for an HTTP error, as far as its status tells.
func OfStatus(status int) Code {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return Unauthorized
	case status == http.StatusPaymentRequired:
		return QuotaExceeded
	case status == http.StatusRequestEntityTooLarge:
		return ContextOverflow
	case status == http.StatusTooManyRequests:
		return RateLimited
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return Unavailable
	}
	return Refused
}

// Report logs the error with which an attempt ends, and returns one whose text is its code alone:
// a provider's words are for the operator, not for a chat. A retry or a postponement stays one.
// The queue has reasons of its own for an attempt that was stopped or has stalled.
func Report(ctx context.Context, logger *slog.Logger, run *redisq.Run, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, redisq.ErrStalled) {
		return err
	}
	code := Of(err)
	logger.Warn("the attempt failed", "session", run.Session, "run", run.ID, "attempt", run.Attempt, "reason", code, "error", err)
	return reported{marked{err, code}}
}

type reported struct{ marked }

func (r reported) Error() string { return string(r.code) }
