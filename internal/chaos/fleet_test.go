//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

const workers = 3

// link is how each process reaches Redis.
type link struct {
	Seeds      []string
	MasterName string
	Cluster    bool
	Proxies    map[string]string // by the address of the node behind
	Sabotage   []string          // pairs of old and new text in the queue's script
}

func (l link) client() redis.UniversalClient {
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: l.Seeds, MasterName: l.MasterName, IsClusterMode: l.Cluster, ContextTimeoutEnabled: true,
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if proxy, ok := l.Proxies[addr]; ok {
				addr = proxy
			}
			return (&net.Dialer{Timeout: time.Second}).DialContext(ctx, network, addr)
		},
	})
	if l.Sabotage != nil {
		client.AddHook(testredis.RewriteScripts(l.Sabotage...))
	}
	return client
}

// fleet is the system under test: Redis, a proxy in front of each node, and worker processes.
type fleet struct {
	t        *testing.T
	redis    *testredis.Topology
	proxies  []*testredis.Proxy
	link     link
	workers  [workers]*fleettest.Process
	journals []string
}

func newFleet(t *testing.T, top *testredis.Topology) *fleet {
	f := &fleet{t: t, redis: top, link: link{Seeds: top.Seeds(), Cluster: top.Clustered, Proxies: map[string]string{}}}
	if top.Sentinels != nil {
		f.link.MasterName = testredis.MasterName
	}
	return f
}

func (f *fleet) addProxies() {
	for _, node := range f.redis.Nodes {
		proxy := testredis.NewProxy(f.t, node.Addr)
		f.proxies, f.link.Proxies[node.Addr] = append(f.proxies, proxy), proxy.Addr
	}
}

func (f *fleet) open(limits map[string]int) *redisq.Queue {
	logging.Disable()
	client := f.link.client()
	f.t.Cleanup(func() { client.Close() })
	config := redisq.Config{Lanes: map[string]redisq.LaneConfig{}, Logger: slog.New(slog.DiscardHandler)}
	config.Retention.Events = 24 * time.Hour // the logs are read after the last fault
	for lane, limit := range limits {
		config.Lanes[lane] = redisq.LaneConfig{Limit: limit}
	}
	q, err := redisq.Open(f.t.Context(), client, config)
	f.succeed(err)
	f.t.Cleanup(func() { q.Close() })
	return q
}

func (f *fleet) startWorker(index int) {
	journal := filepath.Join(f.t.TempDir(), "journal")
	spec, err := json.Marshal(workerSpec{Link: f.link, Journal: journal})
	f.succeed(err)
	f.journals = append(f.journals, journal)
	f.workers[index] = fleettest.Exec(f.t, exec.Command(os.Args[0]), fmt.Sprint(workerVariable, "=", string(spec)))
	f.workers[index].WaitForLog("(?m)^working$")
}

// wantWorkersAlive notices a worker that has crashed by itself, for which the others would cover.
func (f *fleet) wantWorkersAlive() {
	for _, worker := range f.workers {
		if !worker.Running() {
			f.t.Fatalf("%s exited unasked, with code %d", worker, worker.Wait())
		}
	}
}

// attempts reads every journal. An attempt's later line replaces its earlier one.
func (f *fleet) attempts() []Attempt {
	var all []Attempt
	for _, journal := range f.journals {
		lines, err := os.ReadFile(journal)
		f.succeed(err)
		at := map[string]int{}
		// kill -9 can tear the last line.
		for line := range bytes.Lines(lines[:bytes.LastIndexByte(lines, '\n')+1]) {
			var attempt Attempt
			f.succeed(json.Unmarshal(line, &attempt))
			if i, ok := at[attempt.Name]; ok {
				all[i] = attempt
			} else {
				at[attempt.Name], all = len(all), append(all, attempt)
			}
		}
	}
	return all
}

func (f *fleet) succeed(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}
