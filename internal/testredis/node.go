package testredis

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/fleettest"
)

// Node is one real server process: a master, a replica or a sentinel. Its
// address and files outlast a Kill. Call its methods from the test's goroutine.
type Node struct {
	Addr  string
	Admin *redis.Client // may run any command

	t       testing.TB
	port    string
	args    []string
	process *fleettest.Process
}

// serverBinary lets the same tests run on another version of Redis, or on Valkey.
func serverBinary() string { return cmp.Or(os.Getenv("LANEQ_TEST_REDIS_SERVER"), "redis-server") }

func startNode(t testing.TB, access access, config []string, flags ...string) *Node {
	t.Helper()
	dir, port := t.TempDir(), FreePort(t)
	file := filepath.Join(dir, "redis.conf")
	lines := slices.Concat([]string{"bind 127.0.0.1", "dir " + strconv.Quote(dir)}, access.listen(port), config)
	succeed(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600))

	n := &Node{Addr: "127.0.0.1:" + port, t: t, port: port, args: append([]string{file}, flags...)}
	n.Admin = redis.NewClient(access.admin(n.Addr))
	t.Cleanup(func() { n.Admin.Close() })
	n.Start()
	return n
}

// Start starts a killed node again, and waits until it has loaded its data.
func (n *Node) Start() {
	n.t.Helper()
	n.process = fleettest.Exec(n.t, exec.Command(serverBinary(), n.args...))
	n.process.WaitForLog(`Ready to accept connections|Sentinel ID is`)
	Eventually(n.t, n.Addr+" answers", func() bool { return n.Admin.Ping(context.Background()).Err() == nil })
}

// Kill is kill -9: only what reached the node's files survives.
func (n *Node) Kill() { n.process.Kill() }

// Freeze suspends the node, leaving its connections open.
func (n *Node) Freeze() { n.process.Freeze() }

// Thaw resumes a frozen node.
func (n *Node) Thaw() { n.process.Thaw() }

// Do runs a command that must succeed.
func (n *Node) Do(args ...any) any {
	n.t.Helper()
	result, err := n.Admin.Do(context.Background(), args...).Result()
	if err != nil {
		n.t.Fatalf("%s: %v: %v", n.Addr, args, err)
	}
	return result
}

// Info returns a field of INFO, or "" if the node is down.
func (n *Node) Info(section, field string) string {
	if !n.process.Running() {
		return ""
	}
	return n.Admin.InfoMap(context.Background(), section).Item(section, field)
}

// Number returns a numeric field of INFO.
func (n *Node) Number(section, field string) float64 {
	n.t.Helper()
	number, err := strconv.ParseFloat(n.Info(section, field), 64)
	succeed(n.t, err)
	return number
}

// FreePort returns a loopback port below the ephemeral range, in which an
// outgoing connection could take the port of a server that is down.
func FreePort(t testing.TB) string {
	var port string
	Eventually(t, "a port is free", func() bool {
		port = strconv.Itoa(10000 + rand.IntN(22000))
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && listener.Close() == nil
	})
	return port
}

// Eventually polls for a state that nothing announces, and fails the test after a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
