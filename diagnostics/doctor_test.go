package diagnostics_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// complaints lists the checks that are not OK, as "level name".
func complaints(t *testing.T, checks []diagnostics.Check) string {
	var found []string
	for _, check := range checks {
		if check.Level != diagnostics.OK {
			found = append(found, string(check.Level)+" "+check.Name)
		}
		if check.Text == "" || (check.Fix == "") != (check.Level == diagnostics.OK) {
			t.Errorf("%+v lacks its text or fix", check)
		}
	}
	return strings.Join(found, ", ")
}

func TestExamineNamesEachWeakness(t *testing.T) {
	type facts struct {
		server redisq.Server
		worker redisq.Worker
		lane   redisq.Lane
	}
	for want, spoil := range map[string]func(*facts){
		"":                         func(*facts) {},
		"fail version":             func(f *facts) { f.server.Version = "6.2.14" },
		"warn version":             func(f *facts) { f.server.Version = "" },
		"warn persistence":         func(f *facts) { f.server.AppendOnly = false },
		"fail eviction":            func(f *facts) { f.server.EvictionPolicy = "allkeys-lru" },
		"warn eviction":            func(f *facts) { f.server.EvictionPolicy = "volatile-lru" },
		"warn memory":              func(f *facts) { f.server.UsedMemory = 80 << 20 },
		"fail memory":              func(f *facts) { f.server.UsedMemory = 95 << 20 },
		"warn replicas":            func(f *facts) { f.server.Replicas = 0 },
		"fail workers, fail lanes": func(f *facts) { f.worker.Draining = true },
		"fail lanes":               func(f *facts) { f.worker.Lanes = []string{"cron"} },
		"warn lanes":               func(f *facts) { f.lane.Paused = true },
	} {
		f := facts{
			server: redisq.Server{Version: "10.0.1", EvictionPolicy: "noeviction", MaxMemory: 100 << 20, Replicas: 1, AppendOnly: true},
			lane:   redisq.Lane{Name: "main", Ready: 1},
		}
		spoil(&f)
		if got := complaints(t, diagnostics.Examine([]redisq.Server{f.server}, []redisq.Worker{f.worker}, []redisq.Lane{f.lane})); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDoctorExplainsAQueueThatWillNotOpen(t *testing.T) {
	f := newFleet(t)
	checks := diagnostics.Doctor(t.Context(), f.rdb, redisq.Config{Shards: 7})
	if !slices.ContainsFunc(checks, func(c diagnostics.Check) bool {
		return c.Level == diagnostics.Fail && strings.Contains(c.Text, "shards")
	}) {
		t.Errorf("%+v", checks)
	}
	f.ok(f.rdb.Close())
	if got := complaints(t, diagnostics.Doctor(t.Context(), f.rdb, redisq.Config{})); got != "fail connection" {
		t.Error(got)
	}
}

func TestDoctorCreatesNoQueue(t *testing.T) {
	t.Parallel()
	rdb := testredis.Client(t)
	checks := diagnostics.Doctor(t.Context(), rdb, redisq.Config{Namespace: "bots"})
	if last := checks[len(checks)-1]; last.Level != diagnostics.Fail || !strings.Contains(last.Text, `namespace "bots": not found`) {
		t.Errorf("%+v", checks)
	}
	if keys, err := rdb.Keys(t.Context(), "*").Result(); err != nil || len(keys) > 0 {
		t.Errorf("it left %q, %v", keys, err)
	}

	redisqtest.OpenOn(t, rdb, redisq.Config{Namespace: "bots", Shards: 3})
	if got := complaints(t, diagnostics.Doctor(t.Context(), rdb, redisq.Config{Namespace: "bots"})); !strings.HasSuffix(got, "fail workers") {
		t.Errorf("once the queue exists: %q", got)
	}
}

func TestDoctorChangesNoLimit(t *testing.T) {
	f := newFleet(t)
	diagnostics.Doctor(t.Context(), f.rdb, redisq.Config{Lanes: map[string]redisq.LaneConfig{"main": {Limit: 99}}})
	if lane, err := f.Lane(t.Context(), "main"); err != nil || lane.Limit != 4 {
		t.Errorf("%+v, %v", lane, err)
	}
}

func TestAWorkerPastItsDeadlineIsNotCountedWhenNoneIsLeftToRecoverIt(t *testing.T) {
	f := newFleet(t)
	last := f.open()
	go last.Work(t.Context(), redisq.WorkerConfig{Lease: time.Hour}, done) //nolint:errcheck // closing it is its death
	f.send(redisq.Message{Session: "s"})
	f.ends("s", "A", redisq.Completed)
	workers, err := f.Workers(t.Context())
	f.ok(errors.Join(err, last.Close()))
	for _, deadlines := range f.rdb.Keys(t.Context(), "*:workers").Val() {
		f.ok(f.rdb.ZAdd(t.Context(), deadlines, redis.Z{Score: 1, Member: workers[0].ID}).Err())
	}
	if got := complaints(t, diagnostics.Doctor(t.Context(), f.rdb, redisq.Config{})); !strings.Contains(got, "fail workers") {
		t.Errorf("got %q", got)
	}
}

func TestDoctorNamesAMistypedLaneEvenIfItsMessageIsNotNext(t *testing.T) {
	f := newFleet(t)
	redisqtest.Work(t, f.Queue, redisq.WorkerConfig{Lanes: []string{"main"}, ShutdownGrace: 1}, hang)
	f.send(redisq.Message{Session: "s"})
	f.send(redisq.Message{Session: "s", ID: "B", Lane: "mian"})
	checks := diagnostics.Doctor(t.Context(), f.rdb, redisq.Config{})
	if !slices.ContainsFunc(checks, func(c diagnostics.Check) bool {
		return c.Level == diagnostics.Fail && strings.HasPrefix(c.Text, "no worker serves mian: 1 unfinished")
	}) {
		t.Errorf("%+v", checks)
	}
}
