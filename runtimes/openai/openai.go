// Package openai runs turns on any OpenAI-compatible chat server, with tools
// from MCP servers. The conversation is kept in Redis, so any worker can run a
// session's next turn.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/laneq/laneq/internal/web"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// Config describes the model and its tools. Only Model is required.
type Config struct {
	// BaseURL is the part before /chat/completions. Default https://api.openai.com/v1.
	BaseURL string
	// APIKey is sent as a bearer token, if set.
	APIKey string
	Model  string
	// SystemPrompt opens every request. It is not stored, so a change reaches
	// conversations that have already begun.
	SystemPrompt string
	// Params are further fields of every request, such as temperature.
	Params map[string]any
	// HistoryBytes bounds the conversation: the oldest exchanges are forgotten
	// first. Default 256 KiB.
	HistoryBytes int
	// MaxToolRounds fails a run whose model asks for more tool batches than this
	// after the latest message from a user. Default 50.
	MaxToolRounds int
	// RetryBackoff is the pause before a failed model call, or the first connection
	// to an MCP server, is repeated. It doubles each time. Default 500 ms.
	RetryBackoff time.Duration
	// MCPServers supply the tools, by server name.
	MCPServers map[string]MCPServer
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Runtime is an agent. Pass its Handle method to [redisq.Queue.Work].
type Runtime struct {
	cfg   Config
	model model
	tools *toolbox
}

// New checks cfg, connects to its MCP servers and reads their tools. A server
// at a URL may be down: the model gets its tools once it answers.
func New(ctx context.Context, cfg Config) (*Runtime, error) {
	cfg.BaseURL = cmp.Or(cfg.BaseURL, "https://api.openai.com/v1")
	cfg.HistoryBytes = cmp.Or(cfg.HistoryBytes, 256<<10)
	cfg.MaxToolRounds = cmp.Or(cfg.MaxToolRounds, 50)
	cfg.RetryBackoff = cmp.Or(cfg.RetryBackoff, 500*time.Millisecond)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	endpoint, err := url.JoinPath(cfg.BaseURL, "chat/completions")
	switch {
	case err != nil || !web.IsURL(endpoint):
		return nil, errors.New("openai: the base URL must be an http or https URL, such as http://127.0.0.1:11434/v1")
	case cfg.Model == "":
		return nil, errors.New("openai: no model is named")
	case cfg.HistoryBytes < 0 || cfg.MaxToolRounds < 0 || cfg.RetryBackoff < 0:
		return nil, errors.New("openai: the history size, tool rounds and retry backoff must not be negative")
	}
	for _, reserved := range []string{"model", "messages", "tools", "stream", "n"} {
		if _, set := cfg.Params[reserved]; set {
			return nil, fmt.Errorf("openai: params must not set %q", reserved)
		}
	}
	tools, err := openToolbox(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("openai: %w", err)
	}
	return &Runtime{cfg: cfg, tools: tools, model: model{cfg: cfg, endpoint: endpoint}}, nil
}

// Handle is a [redisq.Handler].
func (r *Runtime) Handle(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	t := turn{Runtime: r, run: run}
	reply, err := t.play(ctx)
	return reply, reason.Report(ctx, r.cfg.Logger, run, err)
}

// Close ends the connections to MCP servers, and the processes behind them.
func (r *Runtime) Close() { r.tools.close() }
