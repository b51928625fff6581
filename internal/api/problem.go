package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

var errOverloaded = errors.New("this ingress is at its limit")

var refusals = []struct {
	cause  error
	status int
	code   string
}{
	{redisq.ErrTooLarge, http.StatusRequestEntityTooLarge, client.CodeTooLarge},
	{redisq.ErrInvalid, http.StatusUnprocessableEntity, client.CodeInvalid},
	{redisq.ErrQueueFull, http.StatusTooManyRequests, client.CodeQueueFull},
	{redisq.ErrLimit, http.StatusTooManyRequests, client.CodeLimit},
	{redisq.ErrBusy, http.StatusConflict, client.CodeBusy},
	{redisq.ErrNotFound, http.StatusNotFound, client.CodeNotFound},
	{redisq.ErrForbidden, http.StatusForbidden, client.CodeForbidden},
	{errNeedsGateway, http.StatusForbidden, client.CodeForbidden},
	{errNeedsAdmin, http.StatusForbidden, client.CodeForbidden},
	{redisq.ErrNoMemory, http.StatusServiceUnavailable, client.CodeNoMemory},
	{redisq.ErrUnavailable, http.StatusServiceUnavailable, client.CodeUnavailable},
	{redisq.ErrClosed, http.StatusServiceUnavailable, client.CodeUnavailable},
	{context.Canceled, http.StatusServiceUnavailable, client.CodeUnavailable},
	{context.DeadlineExceeded, http.StatusServiceUnavailable, client.CodeUnavailable},
	{errOverloaded, http.StatusServiceUnavailable, client.CodeOverloaded},
}

// ProblemOf classifies an error of the queue.
func ProblemOf(err error) *client.Problem {
	for _, r := range refusals {
		if errors.Is(err, r.cause) {
			return problem(r.status, r.code, err.Error())
		}
	}
	return problem(http.StatusInternalServerError, client.CodeInternal, err.Error())
}

func problem(status int, code, detail string) *client.Problem {
	return &client.Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w %s", redisq.ErrInvalid, fmt.Sprintf(format, args...))
}

func (s *server) refusal(err error) error {
	p := ProblemOf(err)
	switch p.Status {
	case http.StatusInternalServerError:
		s.Logger.Error("request failed", "error", err)
	case http.StatusServiceUnavailable:
		if !errors.Is(err, context.Canceled) { // else the caller has only hung up
			s.outages.Do(func() { s.Logger.Warn("refusing requests", "error", err) })
		}
		return huma.ErrorWithHeaders(p, http.Header{"Retry-After": {"1"}})
	}
	return p
}

func writeProblem(w http.ResponseWriter, p *client.Problem) {
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = client.Encode(w, p)
}

// huma's own refusals can be shaped only through this variable.
func init() {
	codes := map[int]string{
		http.StatusRequestTimeout:        client.CodeTimeout,
		http.StatusRequestEntityTooLarge: client.CodeTooLarge,
		http.StatusInternalServerError:   client.CodeInternal,
	}
	huma.NewError = func(status int, detail string, errs ...error) huma.StatusError {
		var causes []string
		for _, err := range errs {
			// The detail's value is left out: it can be the whole body.
			if d, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				causes = append(causes, d.Location+": "+d.Message)
			}
		}
		return problem(status, cmp.Or(codes[status], client.CodeInvalid), cmp.Or(strings.Join(causes, "; "), detail))
	}
}
