//go:build realredis

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
)

// formatOneCommit is the last that stored format 1. A shallow clone lacks it.
const formatOneCommit = "5f299a1"

// oldPrograms builds that commit's ingress and worker in a directory that stays the same, so that Go's build cache serves later runs.
var oldPrograms = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "laneq", formatOneCommit)
	const script = `mkdir -p "$1" && git -C .. archive -o "$1/source.tar" "$2" && cd "$1" && tar -xf source.tar &&
		go build -buildvcs=false -ldflags=-w -o bin/ ./cmd/ingress ./cmd/worker`
	if out, err := exec.Command("sh", "-c", script, "sh", dir, formatOneCommit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", formatOneCommit, err, out)
	}
	return filepath.Join(dir, "bin"), nil
})

// startOld starts a program that stores format 1, and waits until it is ready.
func startOld(t *testing.T, top *testredis.Topology, program string, env ...string) *fleettest.Process {
	t.Helper()
	dir, err := oldPrograms()
	if err != nil {
		t.Fatal(err)
	}
	env = slices.Concat([]string{"LANEQ_REDIS_URL=" + top.URL(), "LANEQ_LISTEN=127.0.0.1:0"}, env)
	return fleettest.Exec(t, exec.Command(filepath.Join(dir, program)), env...).Ready()
}

func keysOf(t *testing.T, top *testredis.Topology, pattern string) (keys []string) {
	t.Helper()
	for _, master := range top.Masters() {
		keys = append(keys, must(master.Admin.Keys(t.Context(), pattern).Result())(t)...)
	}
	return keys
}

// killOld kills workers, and waits until their leases have run out.
func killOld(t *testing.T, top *testredis.Topology, workers ...*fleettest.Process) {
	t.Helper()
	for _, worker := range workers {
		worker.Kill()
	}
	testredis.Eventually(t, "the old leases run out", func() bool { return len(keysOf(t, top, "*}:lease:*")) == 0 })
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
