package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/laneq/laneq/internal/api"
)

// metricsHandler reads Redis, so few scrapes run at once.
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
