// Package ingresstest serves the HTTP API and the dashboard in the test's own
// process, with a worker whose agent does as each message says.
package ingresstest

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/dashboard"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// The tokens that the ingress accepts.
const (
	Token      = "gateway-token"
	AdminToken = "admin-token"
)

// Start returns the URL of a new ingress, and its queue. The worker is named
// "worker-1" and serves the lanes main and subagent.
//
// The agent says its prompt back. After a prompt that starts with "hold" it
// waits for steers and says those too, until one of them is "done". The first
// prompt that starts with "fail" fails.
func Start(t testing.TB) (string, *redisq.Queue) {
	t.Helper()
	queue := testredis.Open(t, redisq.Config{})
	worker := redisq.WorkerConfig{Name: "worker-1", Lanes: []string{"main", "subagent"}, ShutdownGrace: 1}
	redisqtest.Work(t, queue, worker, new(agent).handle)

	server := httptest.NewServer(api.New(t.Context(), api.Config{
		Queue:     queue,
		Version:   "test",
		Access:    api.Access{Tokens: []string{Token}, AdminTokens: []string{AdminToken}},
		Dashboard: dashboard.Handler(),
	}))
	t.Cleanup(server.Close)
	return server.URL, queue
}

type agent struct{ failed atomic.Bool }

func (a *agent) handle(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	prompt := run.Prompt()
	if strings.HasPrefix(prompt, "fail") && !a.failed.Swap(true) {
		return redisq.Reply{}, errors.New("told to " + prompt)
	}
	run.Write(prompt)
	for holding := strings.HasPrefix(prompt, "hold"); holding; {
		select {
		case <-ctx.Done():
			return redisq.Reply{}, context.Cause(ctx)
		case <-run.Steering():
		}
		steers, err := run.TakeSteering(ctx)
		if err != nil {
			return redisq.Reply{}, err
		}
		for _, steer := range steers {
			run.Write("heard " + steer.Text)
			holding = holding && steer.Text != "done"
		}
	}
	return redisq.Reply{}, nil
}
