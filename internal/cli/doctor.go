package cli

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/redisq"
)

// finding is a [diagnostics.Check] as --json prints it.
type finding struct {
	Name  string            `json:"check"`
	Level diagnostics.Level `json:"level"`
	Text  string            `json:"text"`
	Fix   string            `json:"fix,omitzero"`
}

func (c *cli) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check Redis's version, persistence, eviction and replicas, and the workers",
		Long: "Check Redis's version, persistence, eviction and replicas, and the workers. It fails if a check does.\n" +
			"With LANEQ_REDIS_URL it asks Redis, and needs no ingress. Otherwise it asks the ingress, as an admin." +
			variables(config.QueueEnv{}, config.ClientEnv{}),
		Args: takes(0, 0),
		RunE: c.prompt(func(ctx context.Context, _ []string) error {
			checks, err := c.examine(ctx)
			if err != nil {
				return err
			}
			return c.report(checks)
		}),
	}
}

func (c *cli) examine(ctx context.Context) ([]diagnostics.Check, error) {
	var env config.QueueEnv
	if err := config.ParseEnv(&env); err != nil {
		return nil, err
	}
	if env.RedisURL == "" {
		return c.examineThroughIngress(ctx)
	}
	file, err := env.Load()
	if err != nil {
		return nil, err
	}
	logging.Disable() // The checks say what go-redis would log.
	rdb, err := env.RedisURL.Client()
	if err != nil {
		return nil, err
	}
	defer rdb.Close()
	return diagnostics.Doctor(ctx, rdb, file.Queue), nil
}

func (c *cli) examineThroughIngress(ctx context.Context) ([]diagnostics.Check, error) {
	masters, err := c.api.Redis(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := c.api.Workers(ctx)
	if err != nil {
		return nil, err
	}
	lanes, err := c.api.Lanes(ctx)
	if err != nil {
		return nil, err
	}
	return diagnostics.Examine(
		convert(masters, func(r client.Redis) redisq.Server {
			return redisq.Server{
				Addr: r.Addr, Version: r.Version, EvictionPolicy: r.EvictionPolicy,
				UsedMemory: r.UsedMemory, MaxMemory: r.MaxMemory, Replicas: r.Replicas, AppendOnly: r.AppendOnly,
			}
		}),
		convert(workers, func(w client.Worker) redisq.Worker { return redisq.Worker(w) }),
		convert(lanes, func(l client.Lane) redisq.Lane {
			return redisq.Lane{
				Name: l.Lane, Limit: l.Limit, Active: l.Active, Ready: l.Ready, Depth: l.Depth, Paused: l.Paused,
				OldestWait: time.Duration(l.OldestWaitMS) * time.Millisecond,
			}
		})), nil
}

func (c *cli) report(checks []diagnostics.Check) error {
	rows := [][]string{{"LEVEL", "CHECK", "FINDING"}}
	failures := 0
	for _, check := range checks {
		rows = append(rows, []string{string(check.Level), check.Name, check.Text})
		if check.Fix != "" {
			rows = append(rows, []string{" ", " ", "Fix: " + check.Fix})
		}
		if check.Level == diagnostics.Fail {
			failures++
		}
	}
	if err := c.result(convert(checks, func(check diagnostics.Check) finding { return finding(check) }), table(rows)); err != nil {
		return err
	}
	if failures > 0 {
		return errors.New(count(failures, "check", "checks") + " failed")
	}
	return nil
}

func convert[From, To any](items []From, to func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}
