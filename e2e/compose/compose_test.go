//go:build realredis

// Package compose_test runs docker-compose.yml without Docker: each container
// becomes a process with the file's command and environment, moved to loopback.
package compose_test

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
)

type service struct {
	Command, Ports, Volumes []string
	Environment             map[string]string
	Healthcheck             struct{ Test []string }
	Deploy                  struct{ Replicas int }
	StopGrace               time.Duration `yaml:"stop_grace_period"`
}

// dotEnv is all that the manual asks a user to set.
var dotEnv = map[string]string{"LANEQ_TOKEN": "gateway-secret", "LANEQ_ADMIN_TOKEN": "admin-secret"}

func services(t *testing.T) map[string]service {
	text, err := os.ReadFile("../../docker-compose.yml")
	check(t, err)
	expanded := os.Expand(string(text), func(reference string) string {
		name, fallback, _ := strings.Cut(reference, ":")
		if dotEnv[name] == "" && !strings.HasPrefix(fallback, "-") {
			t.Fatalf("the file needs %s", name)
		}
		return cmp.Or(dotEnv[name], strings.TrimPrefix(fallback, "-"))
	})
	var file struct{ Services map[string]service }
	check(t, yaml.Unmarshal([]byte(expanded), &file))
	return file.Services
}

func TestTheFileIsSafeToStartAndStop(t *testing.T) {
	all := services(t)
	for name, s := range all {
		for _, port := range s.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") || !strings.HasSuffix(port, ":"+listenPort(s)) {
				t.Errorf("%s publishes %s, not its own port on loopback", name, port)
			}
		}
		if len(s.Ports) > 0 && (s.Environment["LANEQ_TOKEN"] == "" || s.Environment["LANEQ_ADMIN_TOKEN"] == "") {
			t.Errorf("%s is published without tokens", name)
		}
	}
	grace, err := time.ParseDuration(all["worker"].Environment["LANEQ_SHUTDOWN_GRACE"])
	check(t, err)
	if stop := all["worker"].StopGrace; stop <= grace {
		t.Errorf("a worker is killed after %v, within its grace of %v", stop, grace)
	}
	redis := all["redis"]
	if dir := redis.Command[slices.Index(redis.Command, "--dir")+1]; !slices.Contains(redis.Volumes, "redis:"+dir) {
		t.Errorf("Redis writes to %s, which is on no volume", dir)
	}
	if !strings.Contains(strings.Join(redis.Command, " "), "--appendfsync always") {
		t.Error("Redis acknowledges writes before they are on disk")
	}
}

func TestTheTopologySteersARunThatOutlastedARedisCrash(t *testing.T) {
	// A slow build must not use up the test's time.
	fleettest.Binary(t, "ingress")
	fleettest.Binary(t, "worker")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	all := services(t)
	redis, volume := "127.0.0.1:"+testredis.FreePort(t), t.TempDir()
	server := startRedis(t, all["redis"], redis, volume)
	one := client.New(start(t, all["ingress-1"], redis)[0].URL, dotEnv["LANEQ_ADMIN_TOKEN"])
	two := client.New(start(t, all["ingress-2"], redis)[0].URL, dotEnv["LANEQ_TOKEN"])

	_, err := one.Send(ctx, "s", client.Input{ID: "prompt", Text: "plan a trip"}, 0)
	check(t, err)
	_, err = two.Send(ctx, "s", client.Input{ID: "steer", Text: "to Porto"}, 0)
	check(t, err)
	server.Kill()
	startRedis(t, all["redis"], redis, volume)

	workers := start(t, all["worker"], redis)
	testredis.Eventually(t, "three workers are there", func() bool {
		live, _ := one.Workers(ctx)
		return len(live) == 3 && two.Ready(ctx) == nil
	})
	prompt, err := two.Wait(ctx, "s", "prompt")
	check(t, err)
	steer, err := one.Wait(ctx, "s", "steer")
	check(t, err)
	if prompt.State != "completed" || steer.RunID != prompt.RunID || !strings.HasSuffix(prompt.Reply.Text, "to Porto") {
		t.Errorf("want one steered run, got %+v and %+v", prompt, steer)
	}

	for _, worker := range workers {
		worker.Term()
		if code := worker.Wait(); code != 0 {
			t.Errorf("%v exited with %d", worker, code)
		}
	}
}

// startRedis runs the service's command, and then its health check.
func startRedis(t *testing.T, s service, addr, volume string) *fleettest.Process {
	host, port, _ := strings.Cut(addr, ":")
	args := slices.Concat(s.Command[1:], []string{"--bind", host, "--port", port})
	args[slices.Index(args, "--dir")+1] = volume
	server := fleettest.Exec(t, exec.Command(s.Command[0], args...))
	server.WaitForLog("Ready to accept connections")
	probe := s.Healthcheck.Test[1:]
	check(t, exec.Command(probe[0], slices.Concat([]string{"-h", host, "-p", port}, probe[1:])...).Run())
	return server
}

// start runs a service's replicas, and asks each for its health check's URL.
func start(t *testing.T, s service, redis string) (replicas []*fleettest.Process) {
	toLoopback := strings.NewReplacer("//redis:6379", "//"+redis, "0.0.0.0:"+listenPort(s), "127.0.0.1:0")
	var env []string
	for name, value := range s.Environment {
		env = append(env, name+"="+toLoopback.Replace(value))
	}
	probe := s.Healthcheck.Test[len(s.Healthcheck.Test)-1]
	path, ok := strings.CutPrefix(probe, "http://127.0.0.1:"+listenPort(s))
	if !ok || !slices.Contains(env, "LANEQ_LISTEN=127.0.0.1:0") || !slices.Contains(env, "LANEQ_REDIS_URL=redis://"+redis) {
		t.Fatalf("%v: its health check %s, address and Redis do not fit together: %v", s.Command, probe, env)
	}
	for range max(s.Deploy.Replicas, 1) {
		p := fleettest.Exec(t, exec.Command(fleettest.Binary(t, s.Command[0]), s.Command[1:]...), env...).Ready()
		response, err := http.Get(p.URL + path)
		check(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%v: its health check got %s", p, response.Status)
		}
		replicas = append(replicas, p)
	}
	return replicas
}

func listenPort(s service) string {
	_, port, _ := strings.Cut(s.Environment["LANEQ_LISTEN"], ":")
	return port
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
