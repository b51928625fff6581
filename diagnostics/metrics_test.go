package diagnostics_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// scrape returns each series by "name label-value". A histogram's value is its count.
func (f *fleet) scrape(collectors ...prometheus.Collector) map[string]float64 {
	f.t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	f.ok(err)
	if problems, err := promlint.NewWithMetricFamilies(families).Lint(); err != nil || len(problems) > 0 {
		f.t.Fatal(problems, err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			series[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func TestMetricsDescribeTheFleetAndNoSession(t *testing.T) {
	f, runs := newFleet(t), diagnostics.NewRunMetrics()
	f.send(redisq.Message{Session: "secret"})
	f.send(redisq.Message{Session: "secret", ID: "steer"})
	f.send(redisq.Message{Session: "secret 2", Lane: "cron"})
	f.send(redisq.Message{Session: "secret 2", ID: "B", Lane: "cron"})
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{Lanes: []string{"main"}, RetryBackoff: time.Millisecond},
		runs.Wrap(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
			_, err := run.TakeSteering(ctx)
			if run.Attempt == 1 {
				err = redisq.Retry(errors.New("once more"))
			}
			return redisq.Reply{}, err
		}))
	f.ends("secret", "A", redisq.Completed)

	series := f.scrape(diagnostics.NewCollector(f.Queue), runs)
	for name, want := range map[string]float64{
		"laneq_redis_up": 1, "laneq_workers working": 1, "laneq_lane_workers main": 1, "laneq_lane_workers cron": 0,
		"laneq_lane_depth cron": 2, "laneq_lane_ready_turns cron": 1, "laneq_lane_slots_limit main": 4, "laneq_lane_slots_used main": 0,
		"laneq_messages_accepted_total": 4, "laneq_steers_total": 1, "laneq_retries_total": 1, "laneq_recoveries_total": 0,
		"laneq_outcomes_total completed": 2, "laneq_outcomes_total failed": 0, "laneq_diagnostics_total session.stuck": 0,
		"laneq_run_wait_seconds main": 2, "laneq_run_duration_seconds main": 2,
	} {
		if got, ok := series[name]; !ok || got != want {
			t.Errorf("%s is %v (present: %t), want %v", name, got, ok, want)
		}
	}
	if series["laneq_lane_oldest_wait_seconds cron"] <= 0 {
		t.Error("the ready turn has no wait")
	}

	exported := strings.Join(slices.Collect(maps.Keys(series)), " \n") + " "
	if strings.Contains(exported, "secret") {
		t.Error("a session is a label")
	}
	rules, err := os.ReadFile("alerts.yml")
	f.ok(err)
	for _, name := range regexp.MustCompile(`laneq_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(exported, name+" ") {
			t.Errorf("an alert uses %s, which is not exported", name)
		}
	}
}

func TestAScrapeWithoutRedisSaysOnlyThat(t *testing.T) {
	f := newFleet(t)
	f.ok(f.rdb.Close())
	if series := f.scrape(diagnostics.NewCollector(f.Queue)); !maps.Equal(series, map[string]float64{"laneq_redis_up": 0}) {
		t.Error(series)
	}
}

func TestTheMetricsOfLanesThatAreGoneAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, runs := &fleet{t: t}, diagnostics.NewRunMetrics()
		run := func(lane string) {
			time.Sleep(time.Second)
			_, err := runs.Wrap(done)(t.Context(), &redisq.Run{Lane: lane})
			f.ok(err)
		}
		run("main")
		for i := range 1000 {
			run(fmt.Sprint("once", i))
			run("steady")
		}
		if series := f.scrape(runs); len(series) != 2*(1+512) || series["laneq_run_wait_seconds steady"] != 1000 {
			t.Errorf("%d series, and %v waits in the steady lane", len(series), series["laneq_run_wait_seconds steady"])
		}
		time.Sleep(2 * time.Hour)
		want := map[string]float64{"laneq_run_wait_seconds main": 1, "laneq_run_duration_seconds main": 1}
		if series := f.scrape(runs); !maps.Equal(series, want) {
			t.Errorf("%d series are left", len(series))
		}
	})
}
