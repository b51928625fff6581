package app

import (
	"context"
	"errors"
	"strings"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/redisq"
)

// WorkerEnv holds the variables of a worker.
type WorkerEnv struct {
	config.WorkerEnv
	CommonEnv
}

// Worker runs turns until ctx ends and its runs have finished or been handed back.
func Worker(ctx context.Context, env WorkerEnv) error {
	worker, err := workerPart(env.WorkerEnv)
	if err != nil {
		return err
	}
	return run(ctx, "laneq-worker", env.CommonEnv, worker)
}

func workerPart(env config.WorkerEnv) (part, error) {
	build, err := findRuntime(env.Runtime)
	if err != nil {
		return nil, err
	}
	if env.Concurrency < 1 {
		return nil, errors.New("LANEQ_CONCURRENCY must be at least 1")
	}
	return func(ctx context.Context, p *process) error {
		if err := p.file.Require("laneq.runtimes." + strings.ToLower(env.Runtime)); err != nil {
			return err
		}
		cfg := env.Apply(p.file.Worker)
		cfg.Gate = new(redisq.Gate)
		handler, release, err := build(ctx, runtimeSetup{Env: env, File: p.file.Runtimes, Queue: p.queue, Logger: p.log, Gate: cfg.Gate})
		if err != nil {
			return err
		}
		runMetrics := diagnostics.NewRunMetrics()
		p.metrics.MustRegister(runMetrics)
		handler = runMetrics.Wrap(p.tracer.Handler(nestCron(handler)))

		// Health and metrics stay up while the worker drains.
		working, stopped := context.WithCancel(context.WithoutCancel(ctx))
		if err := p.serveHealth(working, env.Listen, cfg.Gate); err != nil {
			stopped()
			release()
			return err
		}
		p.jobs.Go(func() error {
			defer stopped()
			defer release()
			p.log.Info("working", "runtime", env.Runtime, "concurrency", env.Concurrency)
			return p.queue.Work(ctx, cfg, handler)
		})
		return nil
	}, nil
}

func (p *process) serveHealth(ctx context.Context, addr string, gate *redisq.Gate) error {
	if addr == "" {
		return nil
	}
	listener, err := listen(addr)
	if err != nil {
		return err
	}
	p.serve(ctx, listener, api.Monitoring(p.queue, gate, p.metricsHandler(), p.metricsTokens))
	announce(urlOf(listener))
	return nil
}

// nestCron runs a cron job's agent under a slot of cron-nested, while the job keeps its own.
func nestCron(agent redisq.Handler) redisq.Handler {
	return func(ctx context.Context, run *redisq.Run) (reply redisq.Reply, err error) {
		if run.Lane != "cron" {
			return agent(ctx, run)
		}
		err = run.WithLane(ctx, "cron-nested", func(ctx context.Context) (err error) {
			reply, err = agent(ctx, run)
			return err
		})
		return reply, err
	}
}
