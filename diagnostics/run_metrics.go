package diagnostics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/laneq/laneq/redisq"
)

// RunMetrics is a [prometheus.Collector] of one worker's wait and run times.
type RunMetrics struct {
	wait, duration *prometheus.HistogramVec
}

// NewRunMetrics returns metrics that stay empty until [RunMetrics.Wrap] feeds them.
func NewRunMetrics() *RunMetrics {
	histogram := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: name, Help: help,
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 3600},
		}, []string{"lane"})
	}
	return &RunMetrics{
		wait:     histogram("laneq_run_wait_seconds", "How long a turn waited before an attempt started."),
		duration: histogram("laneq_run_duration_seconds", "How long an attempt's handler ran."),
	}
}

// Wrap returns a handler that times each attempt of h, however it ends.
func (m *RunMetrics) Wrap(h redisq.Handler) redisq.Handler {
	return func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		m.wait.WithLabelValues(run.Lane).Observe(run.Waited.Seconds())
		began := time.Now()
		defer func() { m.duration.WithLabelValues(run.Lane).Observe(time.Since(began).Seconds()) }()
		return h(ctx, run)
	}
}

// Describe implements [prometheus.Collector].
func (m *RunMetrics) Describe(out chan<- *prometheus.Desc) {
	m.wait.Describe(out)
	m.duration.Describe(out)
}

// Collect implements [prometheus.Collector].
func (m *RunMetrics) Collect(out chan<- prometheus.Metric) {
	m.wait.Collect(out)
	m.duration.Collect(out)
}
