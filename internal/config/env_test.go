package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/redisq"
)

func setEnv(t *testing.T, values map[string]string) {
	for name, value := range values {
		t.Setenv(name, value)
	}
}

func TestEnvironmentAsPeopleWriteIt(t *testing.T) {
	setEnv(t, map[string]string{
		"LANEQ_LISTEN": "", "LANEQ_RUNTIME": "", "LANEQ_TOKEN": "new, old,\r\n", "LANEQ_ADMIN_TOKEN": " ",
		"LANEQ_CONCURRENCY": "8\r", "LANEQ_LANES": "main, cron", "LANEQ_SHUTDOWN_GRACE": "1m30s", "LANEQ_ECHO_DELAY": "0",
	})
	var ingress config.IngressEnv
	worker := config.WorkerEnv{Runtime: "echo"}
	if err := config.ParseEnv(&ingress, &worker); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, ingress.Listen, "127.0.0.1:8080")
	wantEqual(t, ingress.TokenEnv, config.TokenEnv{Tokens: []string{"new", "old"}})
	wantEqual(t, []any{worker.Listen, worker.Runtime, worker.EchoDelay}, []any{"", "echo", time.Duration(0)})
	wantEqual(t, worker.Apply(redisq.WorkerConfig{Lease: time.Minute}),
		redisq.WorkerConfig{Lease: time.Minute, Concurrency: 8, Lanes: []string{"main", "cron"}, ShutdownGrace: 90 * time.Second})
}

func TestAGraceOfZeroIsNotTheDefault(t *testing.T) {
	t.Setenv("LANEQ_SHUTDOWN_GRACE", "0")
	var worker config.WorkerEnv
	if err := config.ParseEnv(&worker); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, worker.Apply(redisq.WorkerConfig{}).ShutdownGrace, time.Nanosecond)
}

func TestEveryBadVariableIsNamed(t *testing.T) {
	setEnv(t, map[string]string{"LANEQ_CONCURRENCY": "many", "LANEQ_SHUTDOWN_GRACE": "25"})
	wantError(t, config.ParseEnv(&config.WorkerEnv{}), "LANEQ_CONCURRENCY", `"many"`, "LANEQ_SHUTDOWN_GRACE: 25 needs a unit")
}

func TestHelpListsEachVariableOnceAndTheManualHasThemAll(t *testing.T) {
	help := config.EnvHelp(config.QueueEnv{}, &config.IngressEnv{}, config.WorkerEnv{}, config.ClientEnv{})
	for _, once := range []string{"LANEQ_LISTEN", "LANEQ_ADMIN_TOKEN", "(default 127.0.0.1:8080)"} {
		if strings.Count(help, once) != 1 {
			t.Errorf("want %q once in:\n%s", once, help)
		}
	}
	manual := read(t, "../../docs/configuration.md")
	for line := range strings.Lines(help) {
		if name := strings.Fields(line)[0]; !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
