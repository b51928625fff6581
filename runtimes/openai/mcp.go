package openai

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/laneq/laneq/internal/web"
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

const mayHaveRun = "It may or may not have taken effect."

var errUnreachable = errors.New("it does not answer")

// connection is a session with one server, opened again when it has ended.
type connection struct {
	MCPServer
	name   string
	logger *slog.Logger
	// doubted is set by a failed call. A server can hang, or forget the session, without ending it.
	doubted atomic.Bool

	// lock guards the fields below. Unlike a mutex, it lets an aborted run stop waiting.
	lock    chan struct{}
	session *mcp.ClientSession
	closed  bool
}

func newConnection(name string, server MCPServer, logger *slog.Logger) *connection {
	server.Timeout = cmp.Or(server.Timeout, 2*time.Minute)
	return &connection{MCPServer: server, name: name, logger: logger.With("mcp_server", name), lock: make(chan struct{}, 1)}
}

func (s MCPServer) check() error {
	switch {
	case (s.Command == "") == (s.URL == ""):
		return errors.New("it needs either a command or a URL")
	case s.URL != "" && !web.IsURL(s.URL):
		return errors.New("its URL must be an http or https URL")
	case s.Timeout < 0:
		return errors.New("its timeout must not be negative")
	}
	return nil
}

func (c *connection) listTools(ctx context.Context) ([]*mcp.Tool, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	session, err := c.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", errUnreachable, describe(err))
	}
	var allowed []*mcp.Tool
	var offered []string
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			c.doubted.Store(true)
			return nil, fmt.Errorf("%w: %s", errUnreachable, describe(err))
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

// callTool's errors are for the model.
func (c *connection) callTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	for repeated := false; ; repeated = true {
		session, err := c.open(ctx)
		if err != nil {
			// The cause may hold a program's output, which is not for the model.
			c.logger.Warn("cannot reach the MCP server", "error", describe(err))
			return nil, errors.New("the tool's server is unavailable")
		}
		callCtx, delivered := trackDelivery(ctx)
		callCtx, cancel := context.WithTimeout(callCtx, c.Timeout)
		result, err := session.CallTool(callCtx, params)
		cancel()
		if err == nil || ctx.Err() != nil {
			return result, err
		}
		c.doubted.Store(true)
		switch {
		case !delivered.Load() && !repeated:
			continue // the session was over before this call, so the tool has not run
		case errors.Is(err, context.DeadlineExceeded):
			return nil, fmt.Errorf("the tool did not answer within %s. %s", c.Timeout, mayHaveRun)
		case delivered.Load() && !isInvalidParams(err):
			return nil, fmt.Errorf("%s. %s", describe(err), mayHaveRun)
		}
		return nil, errors.New(describe(err))
	}
}

func isInvalidParams(err error) bool {
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	return answered && answer.Code == jsonrpc.CodeInvalidParams
}

// describe leaves out the server's URL, which often holds its key. The SDK flattens
// some network errors to text, where unwrapping cannot remove it.
func describe(err error) string {
	return quotedURL.ReplaceAllString(err.Error(), "[URL]")
}

var quotedURL = regexp.MustCompile(`(?i)"https?://[^"]*"`)

// open returns the current session, or a new one if that has ended or no longer works.
func (c *connection) open(ctx context.Context) (*mcp.ClientSession, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.closed {
		return nil, mcp.ErrConnectionClosed
	}
	if c.session == nil || c.doubted.Swap(false) && !c.answers(ctx) {
		if ctx.Err() != nil {
			c.doubted.Store(true) // a stopped run has learnt nothing about the session that others share
			return nil, ctx.Err()
		}
		c.disconnect()
		session, err := c.connect(ctx)
		if err != nil {
			return nil, err
		}
		c.session = session
	}
	return c.session, nil
}

func (c *connection) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	list, err := c.session.ListTools(ctx, nil)
	if err == nil && list.TTLMs > 0 {
		// That list may have come from the SDK's cache. No page under a new cursor does.
		_, err = c.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: rand.Text()})
	}
	return err == nil || isInvalidParams(err)
}

func (c *connection) connect(ctx context.Context) (*mcp.ClientSession, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "laneq", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if c.URL != "" {
		endpoint, err := url.Parse(c.URL)
		if err != nil {
			return nil, err
		}
		return client.Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:             c.URL,
			HTTPClient:           &http.Client{Transport: httpTransport{endpoint, c.Headers}},
			DisableStandaloneSSE: true,
		}, nil)
	}
	process, err := child.Start(child.Spec{Command: append([]string{c.Command}, c.Args...), Env: c.Env})
	if err != nil {
		return nil, err
	}
	session, err := client.Connect(ctx, stdioTransport{&mcp.IOTransport{Reader: process, Writer: process}}, nil)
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
