//go:build agents

package realagents

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const (
	session  = "chat"
	patience = time.Minute // only bounds a test that has already failed
)

// rig is one session on a Redis, with a scripted model.
type rig struct {
	*testing.T
	agent agent
	queue *redisq.Queue
	model *modeltest.Server
	fleet *fleettest.Fleet
	// userHome is the workers' HOME.
	userHome string
	// storeBytes is the workers' limit, if set.
	storeBytes any
}

func newRig(t *testing.T, a agent) *rig {
	addr := testredis.Addr(t)
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = rdb.Close() })
	queue, err := redisq.Open(t.Context(), rdb, redisq.Config{Policy: modes.Policy{Global: modes.Settings{Debounce: new(time.Duration(0))}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = queue.Close() })
	fleet := fleettest.New(t, "redis://"+addr, "LANEQ_RUNTIME="+a.name, "LANEQ_LOG_LEVEL=debug", "LANEQ_SHUTDOWN_GRACE=100ms",
		"LANEQ_TOKEN=hush", "LANEQ_ADMIN_TOKEN=hush")
	return &rig{T: t, agent: a, queue: queue, model: modeltest.Start(t), fleet: fleet, userHome: t.TempDir()}
}

type worker struct {
	*fleettest.Process
	home, workspace string
}

// worker starts a worker that shares no directory with any other.
func (r *rig) worker(settings ...object) worker {
	home, workspace := r.TempDir(), r.TempDir()
	all := r.agent.configure(r.T, home, r.model.URL)
	all["home"], all["workspace"], all["dir"] = home, workspace, r.TempDir()
	for _, more := range settings {
		maps.Copy(all, more)
	}
	config := filepath.Join(home, "laneq.json")
	write(r.T, config, encode(object{"laneq": object{"runtimes": object{r.agent.name: all}, "limits": object{"storeBytes": r.storeBytes}}}))
	return worker{r.fleet.Worker("LANEQ_CONFIG="+config, "HOME="+r.userHome), home, workspace}
}

// forwarded waits until the agent has accepted a steer.
func (w worker) forwarded(id string) {
	w.WaitForLog(`steers forwarded.*\b` + regexp.QuoteMeta(id) + `\b.*accepted=true`)
}

// send steers, with the text as the id.
func (r *rig) send(text string) { r.sendAs(modes.Steer, text) }

func (r *rig) sendAs(mode modes.Mode, text string) {
	r.sendMessage(redisq.Message{ID: text, Text: text, Queue: modes.Settings{Mode: mode}})
}

func (r *rig) sendMessage(m redisq.Message) {
	r.Helper()
	m.Session = session
	if _, err := r.queue.Send(r.Context(), m); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) ends(id string, state redisq.State) redisq.Status {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	status, err := r.queue.Wait(ctx, session, id)
	if err != nil || status.State != state {
		r.Fatalf("%s is %s (%s), %v; want %s", id, status.State, status.Reason, err, state)
	}
	return status
}

// call returns the next model call, which must hold exactly these messages from users.
func (r *rig) call(want ...string) *modeltest.Call {
	r.Helper()
	call := r.model.Next()
	if got := usersTexts(call); !slices.Equal(got, want) {
		r.Fatalf("the model saw %q, want %q", got, want)
	}
	return call
}

// usersTexts takes batches apart, and leaves out the tagged notes that Codex adds.
func usersTexts(call *modeltest.Call) (texts []string) {
	for _, text := range call.Texts("user") {
		if !strings.HasPrefix(text, "<") {
			texts = append(texts, strings.Split(text, "\n\n")...)
		}
	}
	return texts
}

// tool is a shell command that runs until it is released.
type tool struct {
	pid     int
	release func()
}

func (r *rig) runTool(call *modeltest.Call) tool {
	r.Helper()
	dir := r.TempDir()
	call.UseTools(r.agent.shell(fmt.Sprintf(
		`cd %q; trap '' HUP TERM INT; echo $$ >pid; until [ -e released ] || [ ! -e pid ]; do sleep 0.05; done; echo tool-done`, dir)))
	var pid int
	r.eventually("the tool starts", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return tool{pid, func() { write(r.T, filepath.Join(dir, "released"), "") }}
}

func (t tool) gone() bool { return syscall.Kill(t.pid, 0) != nil }

// processesIn counts the processes that work in a directory.
func processesIn(dir string) (count int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if cwd, _ := os.Readlink(link); cwd == dir {
			count++
		}
	}
	return count
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain until %s", what)
		}
	}
}
