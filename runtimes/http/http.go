// Package http runs turns on an agent in any language. The worker posts each
// turn to the agent's URL and reads the events that it streams back. For
// steering, the store and children, the agent calls the worker with a token
// that is good for that attempt only. docs/http-runtime.md has the protocol.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/laneq/laneq/internal/web"
	"github.com/laneq/laneq/redisq"
)

// Config says where the agent is, and where it finds the worker. Only URL is required.
type Config struct {
	URL string
	// Headers go with every turn, so that the agent can tell who is calling.
	Headers map[string]string
	// CallbackListen is the address on which the worker takes the agent's calls.
	// Default 127.0.0.1:0, which serves an agent on the same host.
	CallbackListen string
	// CallbackURL is that address as the agent sees it. It must lead to this very
	// worker. Default: the bound address, with the host name in place of 0.0.0.0.
	CallbackURL string
	// Gate is closed while the agent is down. Give the worker the same one in [redisq.WorkerConfig],
	// and it leaves the turns to other workers meanwhile. Default: the agent is not watched.
	Gate *redisq.Gate
	// Logger is told when the agent is down, and why an attempt failed. Default slog.Default().
	Logger *slog.Logger
}

// Runtime is an agent. Pass its Handle method to [redisq.Queue.Work].
type Runtime struct {
	cfg      Config
	client   *http.Client
	server   *http.Server
	attempts sync.Map // token -> *attempt
	patience patience
	health   *health
	stop     context.CancelFunc
}

// patience is how long the worker waits for an agent.
type patience struct {
	// events is for those that a steering call says came before it.
	events time.Duration
	// windDown is below the default abort grace, after which the run is fenced off.
	windDown time.Duration
}

// New checks cfg and starts listening for callbacks. The agent need not be up yet.
func New(cfg Config) (*Runtime, error) {
	if !web.IsURL(cfg.URL) {
		return nil, errors.New("http runtime: the agent's URL must be an http or https URL")
	}
	if cfg.CallbackURL != "" && !web.IsURL(cfg.CallbackURL) {
		return nil, errors.New("http runtime: the callback URL must be an http or https URL")
	}
	for name, value := range cfg.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("http runtime: the header %q has characters that HTTP does not allow", name)
		}
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	address, err := firstHop(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("http runtime: %w", err)
	}
	listener, err := net.Listen("tcp", cmp.Or(cfg.CallbackListen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("http runtime: callbacks: %w", err)
	}
	cfg.CallbackURL = strings.TrimRight(cmp.Or(cfg.CallbackURL, urlOf(listener)), "/") + "/v" + strconv.Itoa(protocolVersion)

	// With a new connection per turn, "the agent never saw it" is a fact and not a guess.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives, transport.DisableCompression = true, true
	r := &Runtime{cfg: cfg, client: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	r.patience = patience{events: 5 * time.Second, windDown: 10 * time.Second}
	r.server = &http.Server{Handler: r.callbacks(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = r.server.Serve(listener) }()

	ctx, stop := context.WithCancel(context.Background())
	r.health, r.stop = &health{gate: cfg.Gate, logger: cfg.Logger, address: address}, stop
	if cfg.Gate != nil {
		r.health.probe(ctx)
		go r.health.watch(ctx)
	}
	return r, nil
}

// Close stops listening for callbacks, and watching the agent.
func (r *Runtime) Close() {
	r.stop()
	_ = r.server.Close()
}

func urlOf(listener net.Listener) string {
	addr := listener.Addr().(*net.TCPAddr)
	host := addr.IP.String()
	if name, err := os.Hostname(); err == nil && addr.IP.IsUnspecified() {
		host = name
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(addr.Port))
}
