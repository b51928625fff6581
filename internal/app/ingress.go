package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/internal/dashboard"
	"github.com/laneq/laneq/internal/delivery"
	"github.com/laneq/laneq/internal/openclaw"
)

// IngressEnv holds the variables of an ingress.
type IngressEnv struct {
	config.IngressEnv
	CommonEnv
}

// Ingress serves the HTTP API and the dashboard, and delivers webhooks, until ctx ends.
func Ingress(ctx context.Context, env IngressEnv) error {
	ingress, err := ingressPart(env.IngressEnv, announce)
	if err != nil {
		return err
	}
	return run(ctx, "laneq-ingress", env.CommonEnv, ingress)
}

func ingressPart(env config.IngressEnv, ready func(url string)) (part, error) {
	access := api.Access{Tokens: env.Tokens, AdminTokens: env.AdminTokens}
	if err := access.CheckListen(env.Listen); err != nil {
		return nil, err
	}
	if env.MaxReaders < 1 || env.MaxWaiters < 1 {
		return nil, errors.New("LANEQ_MAX_READERS and LANEQ_MAX_WAITERS must be at least 1")
	}
	return func(ctx context.Context, p *process) error {
		if err := p.file.Require("laneq.destinations"); err != nil {
			return err
		}
		for name, destination := range p.file.Destinations {
			webhook, err := delivery.NewWebhook(destination.URL, destination.Secrets)
			if err != nil {
				return fmt.Errorf("laneq.destinations.%s: %w", name, err)
			}
			p.jobs.Go(func() error {
				defer webhook.Close()
				return p.queue.Deliver(ctx, name, destination.Delivery, webhook.Post)
			})
		}

		listener, err := listen(env.Listen)
		if err != nil {
			return err
		}
		p.metrics.MustRegister(diagnostics.NewCollector(p.queue))
		send := delivery.RefuseUnknown(p.queue, slices.Collect(maps.Keys(p.file.Destinations)))
		access.MetricsTokens = p.metricsTokens
		p.serve(ctx, listener, api.New(ctx, api.Config{
			Queue: p.queue, Access: access, Version: Version(), Logger: p.log,
			Send: p.tracer.Send(send), MaxReaders: env.MaxReaders, MaxWaiters: env.MaxWaiters,
			Dashboard: dashboard.Handler(), Metrics: p.metricsHandler(), WebSocket: openclaw.New,
		}))
		ready(urlOf(listener))
		return nil
	}, nil
}
