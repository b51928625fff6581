// Package transport carries batches of operations to Redis, and notices back. It knows nothing of what they mean.
package transport

import "errors"

// The errors that end an operation without an answer. Package redisq documents them.
var (
	ErrUnavailable = errors.New("redis is unavailable")
	ErrNoMemory    = errors.New("redis is nearly out of memory")
	ErrClosed      = errors.New("the queue is closed")
	ErrFenced      = errors.New("the attempt no longer holds its session")
	ErrFormat      = errors.New("the stored queue does not match")
)

// isRefusal reports whether sending a call again would be of no use.
func isRefusal(err error) bool {
	return errors.Is(err, ErrFenced) || errors.Is(err, ErrNoMemory) || errors.Is(err, ErrClosed) || errors.Is(err, ErrFormat)
}
