package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/app"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/internal/embedded"
)

func (c *cli) devCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dev",
		Short: "Run an ingress, a worker and an in-memory Redis in one process",
		Long: "Run an ingress, a worker and an in-memory Redis in one process. Nothing outlasts it,\n" +
			"unless LANEQ_REDIS_URL names a real Redis. It logs warnings only, unless LANEQ_LOG_LEVEL is set." + variables(app.DevEnv{}),
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return c.dev(cmd.Context()) },
	}
}

func (c *cli) dev(ctx context.Context) error {
	var env app.DevEnv
	env.Log.Level = slog.LevelWarn
	if err := config.ParseEnv(&env); err != nil {
		return err
	}
	store := env.RedisURL.String()
	if env.RedisURL == "" {
		server, err := embedded.Start()
		if err != nil {
			return err
		}
		defer server.Close()
		env.RedisURL, store = config.RedisURL("redis://"+server.Addr()), "an in-memory Redis"
	}
	return app.Dev(ctx, env, func(url string) {
		greeting := fmt.Sprintf(welcome, url, cmp.Or(env.Worker.Runtime, "echo"), store, when(url != defaultURL, "  export LANEQ_URL="+url+"\n"))
		_ = c.result(map[string]string{"url": url}, greeting) // It serves whether or not anyone reads this.
	})
}

const welcome = `laneq is listening on %[1]s, with the %[2]s agent and %[3]s.

Open the dashboard at %[1]s, or in another terminal:

%[4]s  laneq chat                        # type again while it answers, to steer it
  laneq send demo "hello" --wait
  curl '%[1]s/v1/sessions/demo/messages?wait=30s' -d '{"text":"hello"}'

Ctrl-C stops it.`
