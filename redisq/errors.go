package redisq

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq/internal/transport"
)

// Errors of the queue's methods. Test for them with [errors.Is]; the text names the cause.
// Except after ErrUnavailable, nothing was stored.
var (
	// ErrInvalid is for a malformed message, argument or setting.
	ErrInvalid = errors.New("invalid")
	// ErrTooLarge is for a message, field, reply or stored value over its size limit.
	ErrTooLarge = errors.New("too large")
	// ErrLimit is for a send to a session that holds all it may, or to one lane too many.
	ErrLimit = errors.New("limit reached")
	// ErrQueueFull is for a send to a session at its cap, when the drop policy is "new".
	ErrQueueFull = errors.New("queue full")
	// ErrBusy is for an IfIdle message to a session that is not idle.
	ErrBusy = errors.New("the session is busy")
	// ErrNotFound is for an id that was never sent or has expired.
	ErrNotFound = errors.New("not found")
	// ErrForbidden is for an abort of someone else's work.
	ErrForbidden = errors.New("forbidden: the work belongs to someone else")
	// ErrNoMemory is for a send while Redis is above 90% of its maxmemory.
	ErrNoMemory = transport.ErrNoMemory
	// ErrUnavailable means that the outcome is unknown. Sending the same id again is safe.
	ErrUnavailable = transport.ErrUnavailable
	// ErrClosed is for any call after [Queue.Close].
	ErrClosed = transport.ErrClosed
	// ErrDeadlock is for awaiting a child that needs a lane or session which an ancestor holds.
	ErrDeadlock = errors.New("would deadlock")
)

// Causes with which a handler's context ends; see [context.Cause].
var (
	// ErrAborted follows an abort of the run or of its parent.
	ErrAborted = errors.New("the run was aborted")
	// ErrInterrupted follows a message in interrupt mode.
	ErrInterrupted = errors.New("the run was interrupted by a newer message")
	// ErrTimedOut follows the run's timeout.
	ErrTimedOut = errors.New("the run timed out")
	// ErrStalled follows a watchdog's finding that the run makes no progress.
	// A handler that finds the same may return it, to end as [TimedOut].
	ErrStalled = errors.New("the run stalled")
	// ErrShutdown follows the worker's grace period. The run will start again elsewhere.
	ErrShutdown = errors.New("the worker is shutting down")
	// ErrFenced follows a lost lease or a deleted session. It is also what a
	// run's methods return once the attempt may no longer write.
	ErrFenced = transport.ErrFenced
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w %w", ErrInvalid, fmt.Errorf(format, args...))
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%s is %w: %d bytes, and the limit is %d", what, ErrTooLarge, size, limit)
}

type verdictKind int

const (
	retry verdictKind = iota + 1
	postpone
	reject
)

// A verdict is an error that also says what to do next.
type verdict struct {
	kind  verdictKind
	cause error
	after time.Duration
}

func (v *verdict) Error() string {
	if v.cause == nil {
		return "no reason given"
	}
	return v.cause.Error()
}

func (v *verdict) Unwrap() error { return v.cause }

func verdictOf(err error) verdict {
	if v, ok := errors.AsType[*verdict](err); ok {
		return *v
	}
	return verdict{}
}

// Retry makes a handler's error ask for another attempt, after a backoff. It counts as a failure.
func Retry(cause error) error { return &verdict{kind: retry, cause: cause} }

// Postpone makes an error ask for another attempt after the given time. From a
// [Handler] it counts as no failure.
func Postpone(cause error, after time.Duration) error {
	return &verdict{kind: postpone, cause: cause, after: after}
}

// Reject makes a [DeliverFunc]'s error final: the delivery is set aside at once.
func Reject(cause error) error { return &verdict{kind: reject, cause: cause} }

const maxReasonBytes = 1024

func reasonOf(err error) string {
	reason := err.Error()
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}
