// Package app assembles laneq's servers from the environment and the config file.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/internal/tracing"
	"github.com/laneq/laneq/redisq"
)

// CommonEnv holds the variables of every server.
type CommonEnv struct {
	config.QueueEnv
	MetricsTokens []string `env:"LANEQ_METRICS_TOKEN" help:"Bearer tokens that open /metrics and nothing else, comma-separated"`
	Log           LogEnv
	Tracing       tracing.Env
}

// process holds what the ingress and worker parts of one program share.
type process struct {
	log           *slog.Logger
	file          config.File
	queue         *redisq.Queue
	tracer        *tracing.Tracer
	metrics       *prometheus.Registry
	metricsTokens []string
	jobs          *errgroup.Group
}

// part starts the jobs of an ingress or of a worker.
type part func(context.Context, *process) error

// run opens the queue, lets each part start its jobs, and waits for them.
// The parts' context ends with ctx, or when a part or a job fails.
func run(ctx context.Context, service string, env CommonEnv, parts ...part) (err error) {
	p := &process{metrics: prometheus.NewRegistry(), metricsTokens: env.MetricsTokens}
	p.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if p.log, err = env.Log.logger(); err != nil {
		return err
	}
	slog.SetDefault(p.log)
	redis.SetLogger(redisLog{p.log})
	if p.file, err = env.Load(); err != nil {
		return err
	}
	for _, key := range p.file.Unfollowed {
		p.log.Warn("a key of the config file has no effect", "key", key.Key, "advice", key.Advice)
	}
	if p.tracer, err = tracing.New(ctx, env.Tracing, service, Version()); err != nil {
		return err
	}
	defer p.tracer.Close()

	rdb, err := env.RedisURL.Client()
	if err != nil {
		return err
	}
	defer rdb.Close()
	p.file.Queue.Logger = p.log
	if p.queue, err = redisq.Open(ctx, rdb, p.file.Queue); err != nil {
		return fmt.Errorf("opening the queue at %s (LANEQ_REDIS_URL): %w", env.RedisURL, err)
	}
	defer p.queue.Close()
	p.log.Info("queue open", "service", service, "version", Version(), "redis", env.RedisURL, "namespace", env.Namespace)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.jobs, ctx = errgroup.WithContext(ctx)
	for _, start := range append(parts, watchdog) {
		if err := start(ctx, p); err != nil {
			cancel()
			return errors.Join(err, p.jobs.Wait())
		}
	}
	return p.jobs.Wait()
}

func watchdog(ctx context.Context, p *process) error {
	if cfg := p.file.Diagnostics; !cfg.Disabled {
		p.jobs.Go(func() error {
			diagnostics.Watch(ctx, p.queue, diagnostics.Thresholds{Warn: cfg.WarnAfter, Abort: cfg.AbortAfter})
			return nil
		})
	}
	return nil
}
