package locks_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/locks"
)

func TestOneCallerInEachPeriodGetsAJobsTurn(t *testing.T) {
	server := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()
	for i, step := range []struct {
		after time.Duration
		job   string
		won   bool
	}{{0, "sweep", true}, {0, "sweep", false}, {0, "report", true}, {59 * time.Second, "sweep", false}, {time.Second, "sweep", true}} {
		server.FastForward(step.after)
		if won, err := locks.TakeTurn(t.Context(), rdb, step.job, time.Minute); won != step.won || err != nil {
			t.Errorf("step %d: got %v, %v", i, won, err)
		}
	}
}

func TestNobodyGetsAJobsTurnWhileRedisIsDown(t *testing.T) {
	won, err := locks.TakeTurn(t.Context(), faulty(func(context.Context, string) error { return errDown }), "sweep", time.Minute)
	if won || !errors.Is(err, errDown) {
		t.Errorf("got %v, %v", won, err)
	}
}
