package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
)

// LogEnv configures the log, which goes to standard error.
type LogEnv struct {
	Level  slog.Level `env:"LANEQ_LOG_LEVEL" help:"debug, info, warn or error (default info)"`
	Format string     `env:"LANEQ_LOG_FORMAT" envDefault:"text" help:"text or json"`
}

func (e LogEnv) logger() (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: e.Level}
	switch e.Format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, fmt.Errorf("LANEQ_LOG_FORMAT: %q is neither text nor json", e.Format)
}

// redisLog sends go-redis's own messages to the log.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}
