package openclaw

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
)

// failure is the protocol's error.
type failure struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Retryable bool   `json:"retryable,omitzero"`
}

func (f failure) Error() string { return f.Message }

func invalidf(format string, args ...any) error {
	return failure{Code: "INVALID_REQUEST", Message: fmt.Sprintf(format, args...)}
}

func unavailable(message string) error {
	return failure{Code: "UNAVAILABLE", Message: message, Retryable: true}
}

func failureOf(err error) error {
	if _, ok := errors.AsType[failure](err); ok {
		return err
	}
	switch p := api.ProblemOf(err); {
	case p.Code == client.CodeForbidden:
		return invalidf("unauthorized")
	case p.Status == http.StatusTooManyRequests, p.Status >= http.StatusInternalServerError:
		return unavailable(p.Detail)
	default:
		return invalidf("%s", p.Detail)
	}
}
