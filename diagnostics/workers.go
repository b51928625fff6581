package diagnostics

import (
	"slices"

	"github.com/laneq/laneq/redisq"
)

// working leaves out the workers that take no new turns.
func working(workers []redisq.Worker) []redisq.Worker {
	return slices.DeleteFunc(slices.Clone(workers), func(w redisq.Worker) bool { return w.Draining })
}

// serving counts the workers that take new turns of a lane.
func serving(workers []redisq.Worker, lane string) (n int) {
	for _, w := range workers {
		if w.Serves(lane) {
			n++
		}
	}
	return n
}
