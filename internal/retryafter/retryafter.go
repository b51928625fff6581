// Package retryafter reads how long an HTTP server asks its clients to stay away.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// The bounds keep a zero from causing a busy loop, and a typo from closing a lane for days.
const (
	shortest = 100 * time.Millisecond
	longest  = time.Hour
)

// Read returns the Retry-After header, given in seconds or as a date, or 0 if there is none.
func Read(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return max(shortest, time.Duration(min(seconds, longest.Seconds())*float64(time.Second)))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(shortest, min(time.Until(at), longest))
	}
	return 0
}
