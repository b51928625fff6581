package diagnostics

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/laneq/laneq/redisq"
)

// Lane names may come and go, so a lane's series are dropped once it has been idle for long, or too many others have run since.
const (
	laneIdleFor   = time.Hour
	maxTimedLanes = 512
)

var builtInLanes = []string{redisq.LaneMain, redisq.LaneSubagent, redisq.LaneCron, redisq.LaneCronNested, redisq.LaneNested}

// RunMetrics is a [prometheus.Collector] of one worker's wait and run times.
type RunMetrics struct {
	wait, duration *prometheus.HistogramVec

	mu       sync.Mutex
	lastUsed map[string]time.Time // by lane, but for the built-in ones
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
		lastUsed: map[string]time.Time{},
	}
}

// Wrap returns a handler that times each attempt of h, however it ends.
func (m *RunMetrics) Wrap(h redisq.Handler) redisq.Handler {
	return func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		m.observe(m.wait, run.Lane, run.Waited)
		began := time.Now()
		defer func() { m.observe(m.duration, run.Lane, time.Since(began)) }()
		return h(ctx, run)
	}
}

func (m *RunMetrics) observe(histogram *prometheus.HistogramVec, lane string, d time.Duration) {
	if !slices.Contains(builtInLanes, lane) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.lastUsed[lane] = time.Now(); len(m.lastUsed) > maxTimedLanes {
			m.drop(slices.MinFunc(slices.Collect(maps.Keys(m.lastUsed)), func(a, b string) int { return m.lastUsed[a].Compare(m.lastUsed[b]) }))
		}
	}
	histogram.WithLabelValues(lane).Observe(d.Seconds())
}

func (m *RunMetrics) drop(lane string) {
	delete(m.lastUsed, lane)
	m.wait.DeleteLabelValues(lane)
	m.duration.DeleteLabelValues(lane)
}

func (m *RunMetrics) dropIdle() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for lane, used := range m.lastUsed {
		if time.Since(used) > laneIdleFor {
			m.drop(lane)
		}
	}
}

// Describe implements [prometheus.Collector].
func (m *RunMetrics) Describe(out chan<- *prometheus.Desc) {
	m.wait.Describe(out)
	m.duration.Describe(out)
}

// Collect implements [prometheus.Collector].
func (m *RunMetrics) Collect(out chan<- prometheus.Metric) {
	m.dropIdle()
	m.wait.Collect(out)
	m.duration.Collect(out)
}
