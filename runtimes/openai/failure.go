package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/runtimes/internal/reason"
)

// failure is why a model call gave no response that the run can use.
type failure struct {
	code       reason.Code
	detail     string
	symptom    symptom
	retryAfter time.Duration
}

func (f *failure) Error() string { return f.detail }

// A symptom is a way in which servers fail over what a conversation holds.
type symptom int

const (
	unrelated symptom = iota // no other conversation would fare better
	refused                  // most servers answer 4xx
	crashed                  // a chat template that raises an error gives 500, a router's 502, or breaks the stream
	silent                   // a full context or a filter gives a response with nothing in it
)

// failureOf returns the zero failure for nil, and for an error that is not the model's.
func failureOf(err error) failure {
	if f, failed := errors.AsType[*failure](err); failed {
		return *f
	}
	return failure{}
}

// These stand for a status in an error that states none.
var (
	overloadWording = regexp.MustCompile(`(?i)overloaded`)
	invalidWording  = regexp.MustCompile(`(?i)invalid_request|BadRequest`)
)

// refusal reads an HTTP error.
func refusal(status int, body string) *failure {
	f := &failure{code: reason.OfStatus(status), symptom: symptomOf(status), detail: fmt.Sprintf("the model's server answered %d: %s", status, body)}
	switch named := reason.OfText(body); {
	case named == reason.QuotaExceeded, named == reason.Unauthorized:
		f.code = named
	case named != "" && f.symptom != unrelated:
		f.code, f.symptom = named, refused
	case status == http.StatusTooManyRequests && strings.Contains(body, "Request too large"): // for a whole minute's allowance of tokens
		f.code, f.symptom = reason.ContextOverflow, refused
	}
	return f
}

func symptomOf(status int) symptom {
	switch status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return unrelated
	case http.StatusInternalServerError, http.StatusBadGateway:
		return crashed
	}
	if status/100 == 4 {
		return refused
	}
	return unrelated
}

// errorInStream reads an error that came after the status 200 as the status that it stands for.
func errorInStream(data []byte) *failure {
	text := fmt.Sprintf("%.1000s", data)
	status := statedStatus(data)
	switch {
	case status != 0:
	case reason.NamesRateLimit(text):
		status = http.StatusTooManyRequests
	case overloadWording.MatchString(text):
		status = http.StatusServiceUnavailable
	case invalidWording.MatchString(text):
		status = http.StatusBadRequest
	default:
		status = http.StatusInternalServerError
	}
	return refusal(status, text+" (inside a response with status 200)")
}

// statedStatus finds an HTTP status in an error object, or in the one that it wraps. It returns 0 if there is none.
func statedStatus(data []byte) int {
	var fields struct {
		Error        json.RawMessage
		Code, Status any
		StatusCode   any `json:"status_code"`
		HTTPStatus   any `json:"http_status_code"`
	}
	if json.Unmarshal(data, &fields) != nil {
		return 0
	}
	for _, value := range []any{fields.Code, fields.Status, fields.StatusCode, fields.HTTPStatus} {
		if status, _ := strconv.Atoi(fmt.Sprint(value)); status >= 400 && status < 600 {
			return status
		}
	}
	return statedStatus(fields.Error)
}

func brokenStream(format string, args ...any) *failure {
	return &failure{code: reason.Unavailable, symptom: crashed, detail: fmt.Sprintf(format, args...)}
}
