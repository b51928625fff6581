// Package app assembles laneq's servers from the environment and the config file.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/internal/tracing"
	"github.com/laneq/laneq/redisq"
)

// CommonEnv holds the variables of every server.
type CommonEnv struct {
	config.QueueEnv
	Log     LogEnv
	Tracing tracing.Env
}

// process holds what the ingress and worker parts of one program share.
type process struct {
	log     *slog.Logger
	file    config.File
	queue   *redisq.Queue
	tracer  *tracing.Tracer
	metrics *prometheus.Registry
	jobs    *errgroup.Group
}

// part starts the jobs of an ingress or of a worker.
type part func(context.Context, *process) error

// run opens the queue, lets each part start its jobs, and waits for them.
// The parts' context ends with ctx, or when a part or a job fails.
func run(ctx context.Context, service string, env CommonEnv, parts ...part) (err error) {
	p := &process{metrics: prometheus.NewRegistry()}
	p.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if p.log, err = env.Log.logger(); err != nil {
		return err
	}
	slog.SetDefault(p.log)
	redis.SetLogger(redisLog{p.log})
	if p.file, err = env.Load(); err != nil {
		return err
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

// metricsHandler needs no token and reads Redis, so few scrapes run at once.
// During an outage it still serves the process's own figures.
func (p *process) metricsHandler() http.Handler {
	return promhttp.HandlerFor(p.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError})
}

func listen(addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("LANEQ_LISTEN: %w", err)
	}
	return listener, nil
}

// requestGrace outlasts a call to a Redis that has gone, so that every request in flight is answered.
const requestGrace = 7 * time.Second

// serve starts jobs that serve HTTP until ctx ends.
func (p *process) serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       api.IOTimeout,
		WriteTimeout:      api.IOTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
	}
	p.jobs.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	p.jobs.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
}

// announce prints where the program serves, whatever the log level: with port 0 nothing else tells.
func announce(url string) { fmt.Println("listening on", url) }

func urlOf(listener net.Listener) string { return "http://" + listener.Addr().String() }
