package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/laneq/laneq/runtimes/internal/child"
)

// MCPServer is a source of tools: either a Command or a URL. All runs of a
// worker share one connection to it.
type MCPServer struct {
	// Command speaks MCP on its standard input and output. Of the worker's
	// environment it gets only harmless variables such as PATH and HOME, plus Env.
	Command string
	Args    []string
	Env     map[string]string
	// URL serves MCP as streamable HTTP. Each request to it carries Headers.
	URL     string
	Headers map[string]string
	// Tools names the tools that the model may use. Default: all.
	Tools []string
	// Timeout bounds each tool call. Default 2 minutes.
	Timeout time.Duration
}

// startTimeout leaves room for a launcher such as npx to download the server first.
const startTimeout = 2 * time.Minute

// connection is a session with one server, opened again when it has ended.
type connection struct {
	MCPServer
	logger *slog.Logger

	// lock guards the fields below. Unlike a mutex, it lets an aborted run stop waiting.
	lock    chan struct{}
	session *mcp.ClientSession
	closed  bool
}

func newConnection(server MCPServer, logger *slog.Logger) *connection {
	server.Timeout = cmp.Or(server.Timeout, 2*time.Minute)
	return &connection{MCPServer: server, logger: logger, lock: make(chan struct{}, 1)}
}

func (c *connection) listTools(ctx context.Context) ([]*mcp.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	session, err := c.open(ctx, nil)
	if err != nil {
		return nil, err
	}
	var allowed []*mcp.Tool
	var offered []string
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		offered = append(offered, tool.Name)
		if len(c.Tools) == 0 || slices.Contains(c.Tools, tool.Name) {
			allowed = append(allowed, tool)
		}
	}
	for _, name := range c.Tools {
		if !slices.Contains(offered, name) {
			return nil, fmt.Errorf("it has no tool %q, only %q", name, offered)
		}
	}
	return allowed, nil
}

func (c *connection) callTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var ended *mcp.ClientSession
	for {
		session, err := c.open(ctx, ended)
		if err != nil {
			// The cause may hold a URL or a program's output, which are not for the model.
			c.logger.Warn("cannot reach the MCP server", "error", err)
			return nil, errors.New("the tool's server is unavailable")
		}
		result, err := session.CallTool(ctx, params)
		switch {
		case ended == nil && (errors.Is(err, mcp.ErrSessionMissing) || errors.Is(err, mcp.ErrConnectionClosed)):
			ended = session // the session was over before this call, so the tool has not run
		case errors.Is(err, context.DeadlineExceeded):
			return nil, fmt.Errorf("the tool did not answer within %s", c.Timeout)
		default:
			return result, withoutURL(err)
		}
	}
}

// open returns the current session, or a new one if the caller found that one ended.
func (c *connection) open(ctx context.Context, ended *mcp.ClientSession) (*mcp.ClientSession, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.closed {
		return nil, mcp.ErrConnectionClosed
	}
	if c.session != nil && c.session != ended {
		return c.session, nil
	}
	c.disconnect()
	session, err := c.connect(ctx)
	if err != nil {
		return nil, withoutURL(err)
	}
	c.session = session
	return session, nil
}

func (c *connection) connect(ctx context.Context) (*mcp.ClientSession, error) {
	if (c.Command == "") == (c.URL == "") {
		return nil, errors.New("it needs either a command or a URL")
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "laneq", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if c.URL != "" {
		endpoint, err := url.Parse(c.URL)
		if err != nil {
			return nil, err
		}
		return client.Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:             c.URL,
			HTTPClient:           &http.Client{Transport: withHeaders{endpoint, c.Headers}},
			DisableStandaloneSSE: true,
		}, nil)
	}
	process, err := child.Start(child.Spec{Command: append([]string{c.Command}, c.Args...), Env: c.Env})
	if err != nil {
		return nil, err
	}
	session, err := client.Connect(ctx, &mcp.IOTransport{Reader: process, Writer: process}, nil)
	if err != nil {
		return nil, errors.Join(err, process.Failure())
	}
	return session, nil
}

func (c *connection) close() {
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	c.closed = true
	c.disconnect()
}

func (c *connection) disconnect() {
	if c.session != nil {
		_ = c.session.Close()
		c.session = nil
	}
}

// withoutURL drops the address from a network error, since a server's URL often holds its key.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// withHeaders adds headers to requests for one origin, so that a redirect cannot take them elsewhere.
type withHeaders struct {
	origin  *url.URL
	headers map[string]string
}

func (w withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == w.origin.Scheme && request.URL.Host == w.origin.Host {
		request = request.Clone(request.Context())
		for name, value := range w.headers {
			request.Header.Set(name, value)
		}
	}
	return http.DefaultTransport.RoundTrip(request)
}
