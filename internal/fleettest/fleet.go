// Package fleettest runs laneq's programs as real processes on loopback. Each
// is killed when its test ends, and its output is logged if the test failed.
package fleettest

import (
	"net/http"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// patience only bounds a test that has already failed.
const patience = time.Minute

// Fleet starts processes that share a Redis and other settings.
type Fleet struct {
	t   testing.TB
	env []string
}

// New returns an empty fleet. Here and below, env holds NAME=value pairs, and
// the last value of a name wins.
func New(t testing.TB, redisURL string, env ...string) *Fleet {
	return &Fleet{t: t, env: append([]string{"LANEQ_REDIS_URL=" + redisURL, "LANEQ_LISTEN=127.0.0.1:0"}, env...)}
}

// Ingress starts cmd/ingress and waits until it is ready.
func (f *Fleet) Ingress(env ...string) *Process {
	f.t.Helper()
	return f.Start("ingress", env...).Ready()
}

// Worker starts cmd/worker and waits until it is ready. It needs LANEQ_RUNTIME.
func (f *Fleet) Worker(env ...string) *Process {
	f.t.Helper()
	return f.Start("worker", env...).Ready()
}

// Start starts cmd/<program> without waiting for it.
func (f *Fleet) Start(program string, env ...string) *Process {
	f.t.Helper()
	return Exec(f.t, exec.Command(Binary(f.t, program)), slices.Concat(f.env, env)...)
}

// Ready waits until the process has logged its address and answers /readyz, and sets p.URL.
func (p *Process) Ready() *Process {
	p.t.Helper()
	p.URL = "http://" + p.WaitForLog(`listening.*?(127\.0\.0\.1:\d+)\D`)[1]
	client := http.Client{Timeout: patience}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if response, err := client.Get(p.URL + "/readyz"); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return p
			}
		}
		select {
		case <-p.exited:
			p.t.Fatalf("%s exited before it was ready", p)
		case <-time.After(20 * time.Millisecond):
		}
	}
	p.t.Fatalf("%s never became ready", p)
	return nil
}
