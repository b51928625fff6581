package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// dashboardPaths are the requests of one refresh of the dashboard, on its overview and on a session.
var dashboardPaths = []string{
	"/v1/lanes", "/v1/workers", "/v1/totals",
	"/v1/sessions?limit=10", "/v1/tasks?limit=10", "/v1/dead?limit=10", "/v1/outbox?limit=10", "/v1/sessions/s0",
}

func (l *backlog) timeDashboard(ctx context.Context) (figures, error) {
	p, err := l.startIngress(ctx, l.tree, "")
	if err != nil {
		return nil, err
	}
	defer p.stop()
	times, err := sample(max(l.samples/5, 1), func(int) (time.Duration, error) {
		return timed(func() error {
			for _, path := range dashboardPaths {
				if err := get(ctx, p.url+path); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return figures{dashboardMillis: medianMillis(times)}, nil
}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return err
}
