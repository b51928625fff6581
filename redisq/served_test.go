package redisq_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq"
)

func (r *rig) workOn(lanes ...string) *worker {
	r.t.Helper()
	w := r.work(func(c *redisq.WorkerConfig) { c.Lanes = lanes })
	r.until("the worker is listed", func() bool {
		workers, err := r.Workers(r.ctx)
		r.ok(err)
		return strings.Contains(strings.Join(pluck(workers, func(w redisq.Worker) string { return w.Name }), " "), w.name)
	})
	return w
}

func TestASendToALaneThatNoWorkerServesIsAcceptedAndSaysSo(t *testing.T) {
	var log strings.Builder
	fleet := newRig(t)
	fleet.workOn("main")
	r := fleet.elsewhere(func(c *redisq.Config) { c.Logger = slog.New(slog.NewTextHandler(&log, nil)) })

	for _, id := range []string{"a", "b", "a"} {
		receipt := r.send(id, on("mian"))
		r.expect(receipt.Unserved && receipt.State == redisq.Waiting, "the receipt is %+v", receipt)
	}
	r.equal("a served lane is called unserved", r.send("other", in("other")).Unserved, false)
	r.equal("a command is called unserved", r.send("command", on("mian"), saying("/queue")).Unserved, false)
	r.equal("log lines", strings.Count(log.String(), "\n"), 1)
	r.mentions(log.String(), "no worker serves", "lane=mian")

	r.pause("mian")
	fleet.workOn()
	r.until("the new worker counts", func() bool { return !r.send("b", on("mian")).Unserved })
}

type callCounter struct{ calls atomic.Int64 }

func (*callCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*callCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (c *callCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" || cmd.Name() == "fcall" {
			c.calls.Add(1)
		}
		return next(ctx, cmd)
	}
}

func TestASendToAServedLaneIsOneCall(t *testing.T) {
	fleet := newRig(t, oneShard)
	fleet.pause("main")
	fleet.workOn("main")
	r, counter := fleet.elsewhere(), new(callCounter)
	r.rdb.AddHook(counter)
	r.sendAll([]string{"a", "b", "c"})
	r.equal("calls", counter.calls.Load(), int64(3))
}
