// Package api serves the queue over HTTP. Its wire types are those of package client.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// IOTimeout bounds the reading of a request and, by default, each write to a client.
const IOTimeout = 30 * time.Second

// SendFunc has the shape of [redisq.Queue.Send].
type SendFunc func(context.Context, redisq.Message) (redisq.Receipt, error)

// Config configures the API. Only Queue is required.
type Config struct {
	Queue   *redisq.Queue
	Access  Access
	Version string
	Logger  *slog.Logger

	// Send replaces Queue.Send, to trace it.
	Send SendFunc

	// MaxReaders bounds the open event streams, and apart from them the WebSockets.
	// MaxWaiters bounds the requests held by ?wait. Default: 10,000 each.
	MaxReaders, MaxWaiters int

	// WriteTimeout is how long a client may leave a write unread before it is cut off.
	WriteTimeout time.Duration

	// Dashboard serves / and /assets/, to anyone. Metrics serves /metrics, to the bearer of any token.
	Dashboard, Metrics http.Handler

	// WebSocket makes the handler of upgrade requests, which checks tokens itself.
	// It is given this Config with the defaults filled in.
	WebSocket func(context.Context, Config) http.Handler
}

type server struct {
	Config
	api              huma.API
	router           *router
	webSocket        http.Handler
	lifetime         context.Context
	readers, waiters *semaphore.Weighted
	outages          rate.Sometimes // an outage fails every request, and must not flood the log
}

// New returns the API. When ctx ends, event streams close and held requests
// are answered, so that a graceful shutdown need not wait for them.
func New(ctx context.Context, cfg Config) http.Handler {
	if cfg.Send == nil {
		cfg.Send = cfg.Queue.Send
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.WriteTimeout = cmp.Or(cfg.WriteTimeout, IOTimeout)
	cfg.MaxReaders, cfg.MaxWaiters = cmp.Or(cfg.MaxReaders, 10_000), cmp.Or(cfg.MaxWaiters, 10_000)
	s := &server{
		Config:   cfg,
		router:   newRouter(),
		lifetime: ctx,
		readers:  semaphore.NewWeighted(int64(cfg.MaxReaders)),
		waiters:  semaphore.NewWeighted(int64(cfg.MaxWaiters)),
		outages:  rate.Sometimes{Interval: time.Minute},
	}
	s.api = humago.New(s.router, s.humaConfig())
	s.routeMessages()
	s.routeSessions()
	s.routeEvents()
	s.routeFleet()
	s.routeLeftovers()
	mountHealth(s.router.ServeMux, cfg.Queue, new(redisq.Gate))
	if cfg.Metrics != nil {
		mountMetrics(s.router.ServeMux, cfg.Metrics, cfg.Access)
	}
	if cfg.Dashboard != nil {
		s.router.Handle("GET /{$}", cfg.Dashboard)
		s.router.Handle("GET /assets/", cfg.Dashboard)
	}
	if cfg.WebSocket != nil {
		s.webSocket = cfg.WebSocket(ctx, cfg)
	}
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.Access.checkOrigin(r); err != nil {
		writeProblem(w, problem(http.StatusForbidden, client.CodeForbidden, err.Error()))
		return
	}
	if s.webSocket != nil && strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		s.webSocket.ServeHTTP(w, r)
		return
	}
	// Every body is JSON, whatever `curl -d` calls it.
	delete(r.Header, "Content-Type")
	s.router.ServeHTTP(w, r)
}

// route registers an operation, given as "METHOD /path", for callers of at least the given role.
func route[I, O any](s *server, role Role, pattern string, op huma.Operation, handle func(context.Context, *I) (*O, error)) {
	op.Method, op.Path, _ = strings.Cut(pattern, " ")
	op.SkipValidateBody = true // the strict decoder does it, in one pass instead of two
	op.BodyReadTimeout = IOTimeout
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		if r, w := humago.Unwrap(ctx); s.Access.admit(role, w, r) {
			next(ctx)
		}
	}}
	if role == RoleAdmin {
		op.Description = strings.TrimSpace(op.Description + " Needs the admin token.")
	}
	if op.Responses != nil {
		op.Responses["default"] = response[client.Problem](s, "application/problem+json", "Error")
	}
	huma.Register(s.api, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.refusal(err)
		}
		return out, nil
	})
}

// output is a response that is all body.
type output[T any] struct{ Body T }

// respond converts the result of a queue call to its wire form.
func respond[T, W any](value T, err error, convert func(T) W) (*output[W], error) {
	if err != nil {
		return nil, err
	}
	return &output[W]{convert(value)}, nil
}

// hold returns a context for a long request, which also ends at shutdown.
func (s *server) hold(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.lifetime, cancel)
	return ctx, func() { stop(); cancel() }
}
