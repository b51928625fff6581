package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/laneq/laneq/redisq"
)

var (
	errUnauthorized = errors.New("the token is not that of a running attempt")
	errStopped      = errors.New("the run is stopping")
)

// call is one authorized callback.
type call struct {
	*attempt
	w        http.ResponseWriter
	request  *http.Request
	patience patience
}

// handle wraps a callback in what all of them need: the token check, the
// request body, a context that also ends with the attempt, and the answer.
// A callback that returns nil, nil has answered by itself.
func handle[Body any](r *Runtime, callback func(call, context.Context, Body) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		found, ok := r.attempts.Load(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
		if !ok {
			writeProblem(w, errUnauthorized)
			return
		}
		var body Body
		if err := readBody(w, request, &body); err != nil {
			writeProblem(w, err)
			return
		}
		result, err := call{found.(*attempt), w, request, r.patience}.during(func(c call, ctx context.Context) (any, error) {
			return callback(c, ctx, body)
		})
		if err != nil {
			writeProblem(w, err)
		} else if result != nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(result)
		}
	}
}

// during keeps the attempt from ending while f runs. Reading the request and
// writing the answer stay outside it, so that a slow agent holds up nothing.
func (c call) during(f func(call, context.Context) (any, error)) (any, error) {
	c.calls.RLock()
	defer c.calls.RUnlock()
	if c.over {
		return nil, errUnauthorized
	}
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(c.request.Context(), cancel)()
	result, err := f(c, ctx)
	if err != nil && c.ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", errStopped, context.Cause(c.ctx))
	}
	return result, err
}

func readBody(w http.ResponseWriter, request *http.Request, into any) error {
	data, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxJSONBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("%w: the limit of a request is %d MiB", redisq.ErrTooLarge, maxJSONBytes>>20)
	}
	if err == nil && len(bytes.TrimSpace(data)) > 0 {
		err = decode(data, into)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", redisq.ErrInvalid, err)
	}
	return nil
}

var problems = []struct {
	err    error
	status int
	code   string
}{
	{errUnauthorized, http.StatusUnauthorized, "unauthorized"},
	{errStopped, http.StatusConflict, "stopped"},
	{redisq.ErrFenced, http.StatusConflict, "stopped"},
	{redisq.ErrDeadlock, http.StatusConflict, "deadlock"},
	{redisq.ErrInvalid, http.StatusBadRequest, "invalid"},
	{redisq.ErrNotFound, http.StatusNotFound, "not_found"},
	{redisq.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{redisq.ErrQueueFull, http.StatusTooManyRequests, "queue_full"},
	{redisq.ErrLimit, http.StatusTooManyRequests, "limit"},
	{redisq.ErrNoMemory, http.StatusServiceUnavailable, "no_memory"},
	{redisq.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
}

// writeProblem answers with an RFC 9457 problem document.
func writeProblem(w http.ResponseWriter, err error) {
	status, code := http.StatusInternalServerError, "internal"
	for _, p := range problems {
		if errors.Is(err, p.err) {
			status, code = p.status, p.code
			break
		}
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"title": http.StatusText(status), "status": status, "code": code, "detail": err.Error()})
}
