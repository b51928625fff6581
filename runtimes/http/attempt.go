package http

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/internal/retryafter"
	"github.com/laneq/laneq/internal/web"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
	"github.com/laneq/laneq/runtimes/internal/setback"
)

const firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second

// attempt is one request to the agent, and the state that its callbacks share.
type attempt struct {
	run *redisq.Run
	// ctx ends when the run is stopped or the agent's response is over.
	ctx context.Context
	// events counts what has been read from the response.
	events *counter
	// children maps each childName to the redisq.Child that this attempt sent.
	children sync.Map
	// seen lists the steers that the agent has read, if it chose to say.
	seen []string
	// windsDown is set by an agent that will call /stopped, which closes stopped.
	windsDown bool
	stopped   chan struct{}
	stopOnce  sync.Once

	// calls is read-locked by each callback. Handle locks it to wait for them and set over.
	calls sync.RWMutex
	over  bool
}

// Handle is a [redisq.Handler].
func (r *Runtime) Handle(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	callCtx, cancelCalls := context.WithCancel(ctx)
	a := &attempt{run: run, ctx: callCtx, events: newCounter(), stopped: make(chan struct{})}
	token := rand.Text()
	r.attempts.Store(token, a)
	defer func() {
		r.attempts.Delete(token)
		cancelCalls()
		a.calls.Lock()
		defer a.calls.Unlock()
		a.over = true
		a.handBackUnseen()
	}()

	reply, err := r.post(a, token)
	if ctx.Err() == nil && !errors.As(err, new(statedReason)) {
		err = reason.Report(ctx, r.cfg.Logger, run, err)
	}
	if err == nil || ctx.Err() == nil {
		return reply, err
	}
	if a.windsDown && !errors.Is(context.Cause(ctx), redisq.ErrFenced) {
		select {
		case <-a.stopped:
		case <-time.After(r.patience.windDown):
		}
	}
	return redisq.Reply{}, context.Cause(ctx)
}

// handBackUnseen settles the race between done and a take that was still on its way.
func (a *attempt) handBackUnseen() {
	if a.seen == nil {
		return
	}
	for _, steer := range a.run.Taken()[len(a.run.Steers):] {
		if !slices.Contains(a.seen, steer.ID) {
			a.run.HandBack(steer.ID)
		}
	}
}

func (r *Runtime) post(a *attempt, token string) (redisq.Reply, error) {
	run := a.run
	body, err := json.Marshal(turn{
		Protocol: protocolVersion, RunID: run.ID, Session: run.Session, Lane: run.Lane,
		Attempt: run.Attempt, Fence: run.Fence, Kind: run.Kind, WaitedMS: run.Waited.Milliseconds(),
		said:        newSaid(run.Inputs(), slices.Concat(run.Messages, run.Steers)),
		CallbackURL: r.cfg.CallbackURL, Token: token,
	})
	if err != nil {
		return redisq.Reply{}, err
	}
	var connected atomic.Bool
	ctx := httptrace.WithClientTrace(a.ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.cfg.URL, bytes.NewReader(body))
	if err != nil {
		return redisq.Reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/x-ndjson")
	if parent := traceparent(ctx, run); parent != "" {
		request.Header.Set("Traceparent", parent)
	}
	for name, value := range r.cfg.Headers {
		request.Header.Set(name, value)
	}

	response, err := r.client.Do(request)
	err = web.WithoutURL(err)
	switch {
	case err != nil && !connected.Load():
		if ctx.Err() == nil {
			r.health.missedTurn(err)
		}
		return redisq.Reply{}, a.postpone(reason.Unavailable.Because(fmt.Errorf("the agent is down: %w", err)), 0)
	case err != nil:
		return redisq.Reply{}, a.lost(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		r.health.tookTurn()
		return a.readEvents(response.Body)
	}
	err = a.refused(response)
	if response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusServiceUnavailable {
		r.health.missedTurn(err)
	}
	return redisq.Reply{}, err
}

func (a *attempt) refused(response *http.Response) error {
	err := reason.OfStatus(response.StatusCode).Because(fmt.Errorf("the agent answered %s: %s", response.Status, web.Excerpt(response)))
	after := retryafter.Read(response.Header)
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		if after > 0 {
			return setback.RateLimited(a.ctx, a.run, err, after)
		}
		return a.postpone(err, 0)
	case http.StatusServiceUnavailable:
		return a.postpone(err, after)
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return a.lost(err) // a proxy cannot say whether the agent had started
	}
	return err
}

// postpone counts no failure. Without a stated time, the pause doubles with each attempt.
func (a *attempt) postpone(cause error, after time.Duration) error {
	return redisq.Postpone(cause, cmp.Or(after, doubled(a.run.Attempt-1, longestPause)))
}

func doubled(times int, limit time.Duration) time.Duration {
	return min(firstPause<<min(times, 8), limit)
}

func (a *attempt) lost(cause error) error {
	return setback.Lost(a.run, fmt.Errorf("the agent was lost: %w", cause))
}
