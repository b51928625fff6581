package app

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/echo"
)

// runtimes holds the choices for LANEQ_RUNTIME.
var runtimes = map[string]runtimeBuilder{
	"echo":   buildEcho,
	"openai": buildOpenAI,
	"http":   buildHTTP,
	"codex":  buildCodex,
	"pi":     buildPi,
}

// runtimeBuilder returns a runtime's handler, and a function that releases
// what it holds. That is called after the last run, which can outlast ctx.
type runtimeBuilder func(ctx context.Context, setup runtimeSetup) (handler redisq.Handler, release func(), err error)

type runtimeSetup struct {
	Env    config.WorkerEnv
	File   config.Runtimes
	Queue  *redisq.Queue
	Logger *slog.Logger
	// Gate is for a runtime to close while its agent is down.
	Gate *redisq.Gate
}

// findRuntime has no default: a stray echo worker would eat real messages.
func findRuntime(name string) (runtimeBuilder, error) {
	if build, ok := runtimes[strings.ToLower(name)]; ok {
		return build, nil
	}
	choices := strings.Join(slices.Sorted(maps.Keys(runtimes)), ", ")
	if name == "" {
		return nil, fmt.Errorf("LANEQ_RUNTIME is required: use one of %s", choices)
	}
	return nil, fmt.Errorf("LANEQ_RUNTIME: unknown runtime %q: use one of %s", name, choices)
}

func buildEcho(_ context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	return echo.New(echo.Config{Delay: setup.Env.EchoDelay}), func() {}, nil
}
