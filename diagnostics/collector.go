package diagnostics

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/laneq/laneq/redisq"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("laneq_"+name, help, labels, nil)
}

var (
	redisUp      = describe("redis_up", "1 if Redis answered this scrape. While it is 0, fleet metrics are missing.")
	workerCount  = describe("workers", "Workers that hold a lease.", "state")
	laneWorkers  = describe("lane_workers", "Workers that take new turns of the lane.", "lane")
	outcomes     = describe("outcomes_total", "Messages that reached a final state.", "state")
	findings     = describe("diagnostics_total", "Findings that the watchdog reported.", "class")
	memoryUsed   = describe("redis_memory_used_bytes", "Memory that the master uses.", "server")
	memoryMax    = describe("redis_memory_max_bytes", "The master's maxmemory, 0 if it has none.", "server")
	replicaCount = describe("redis_replicas", "Replicas connected to the master.", "server")
)

var laneGauges = map[*prometheus.Desc]func(redisq.Lane) float64{
	describe("lane_depth", "Unfinished messages.", "lane"):                                     func(l redisq.Lane) float64 { return float64(l.Depth) },
	describe("lane_ready_turns", "Turns that lack only a slot or a worker.", "lane"):           func(l redisq.Lane) float64 { return float64(l.Ready) },
	describe("lane_oldest_wait_seconds", "How long the oldest ready turn has waited.", "lane"): func(l redisq.Lane) float64 { return l.OldestWait.Seconds() },
	describe("lane_slots_used", "Slots that runs hold.", "lane"):                               func(l redisq.Lane) float64 { return float64(l.Active) },
	describe("lane_slots_limit", "The lane's limit.", "lane"):                                  func(l redisq.Lane) float64 { return float64(l.Limit) },
	describe("lane_paused", "1 while an operator has paused the lane.", "lane"):                func(l redisq.Lane) float64 { return oneIf(l.Paused) },
}

// counters are keyed by their names in [redisq.Queue.Totals].
var counters = map[string]*prometheus.Desc{
	"accepted":  describe("messages_accepted_total", "Messages accepted."),
	"steered":   describe("steers_total", "Messages that a run took as steering."),
	"retried":   describe("retries_total", "Attempts that ended with the run still to finish."),
	"recovered": describe("recoveries_total", "Runs taken from a worker that lost its lease."),
}

var finalStates = []redisq.State{
	redisq.Completed, redisq.Failed, redisq.TimedOut, redisq.Aborted, redisq.Cancelled, redisq.Superseded, redisq.Dropped,
}

// NewCollector returns the fleet's metrics, read from Redis at each scrape.
// Every process that registers it reports the same figures, so aggregate them
// with max, not sum.
func NewCollector(q *redisq.Queue) prometheus.Collector { return collector{q} }

type collector struct{ queue *redisq.Queue }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{redisUp, workerCount, laneWorkers, outcomes, findings, memoryUsed, memoryMax, replicaCount} {
		out <- desc
	}
	for desc := range laneGauges {
		out <- desc
	}
	for _, desc := range counters {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), c.queue.Config().CallTimeout)
	defer cancel()
	lanes, lanesErr := c.queue.Lanes(ctx)
	workers, workersErr := c.queue.Workers(ctx)
	totals, totalsErr := c.queue.Totals(ctx)
	servers, serversErr := c.queue.Servers(ctx)
	up := errors.Join(lanesErr, workersErr, totalsErr, serversErr) == nil

	s := scrape(out)
	s.gauge(redisUp, oneIf(up))
	if up {
		s.lanes(lanes, workers)
		s.workers(workers)
		s.totals(totals)
		s.servers(servers)
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) lanes(lanes []redisq.Lane, workers []redisq.Worker) {
	for _, lane := range lanes {
		for desc, value := range laneGauges {
			s.gauge(desc, value(lane), lane.Name)
		}
		s.gauge(laneWorkers, float64(serving(workers, lane.Name)), lane.Name)
	}
}

func (s scrape) workers(workers []redisq.Worker) {
	n := len(working(workers))
	s.gauge(workerCount, float64(n), "working")
	s.gauge(workerCount, float64(len(workers)-n), "draining")
}

// totals includes the zeros, so that increase() sees the first of anything.
func (s scrape) totals(totals map[string]int64) {
	for name, desc := range counters {
		s.counter(desc, totals[name])
	}
	for _, state := range finalStates {
		s.counter(outcomes, totals[string(state)], string(state))
	}
	for _, class := range []Class{LongRunning, Stalled, Stuck} {
		s.counter(findings, totals[string(class)], string(class))
	}
}

func (s scrape) servers(servers []redisq.Server) {
	for _, server := range servers {
		s.gauge(memoryUsed, float64(server.UsedMemory), server.Addr)
		s.gauge(memoryMax, float64(server.MaxMemory), server.Addr)
		s.gauge(replicaCount, float64(server.Replicas), server.Addr)
	}
}

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
