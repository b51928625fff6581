package app

import (
	"cmp"
	"context"

	"github.com/laneq/laneq/internal/config"
)

// DevEnv holds the variables of [Dev].
type DevEnv struct {
	Ingress config.IngressEnv
	Worker  config.WorkerEnv
	CommonEnv
}

// Dev runs an ingress and a worker in one process until ctx ends. The runtime
// defaults to echo. It calls ready once the API is served.
func Dev(ctx context.Context, env DevEnv, ready func(url string)) error {
	env.Worker.Listen = "" // LANEQ_LISTEN is the ingress's
	env.Worker.Runtime = cmp.Or(env.Worker.Runtime, "echo")
	worker, err := workerPart(env.Worker)
	if err != nil {
		return err
	}
	ingress, err := ingressPart(env.Ingress, ready)
	if err != nil {
		return err
	}
	return run(ctx, "laneq-dev", env.CommonEnv, worker, ingress)
}
