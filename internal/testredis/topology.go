package testredis

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which sentinels know their master.
const MasterName = "laneq"

// Setup adjusts a topology. The zero value is open to anyone and keeps nothing on disk.
type Setup struct {
	Secured    bool          // mutual TLS, and an ACL user confined to the default namespace
	AppendOnly bool          // every write reaches the append-only file before its answer
	Replicas   bool          // a replica for each master; Sentinel always has one
	DownAfter  time.Duration // silence before a failover; by default so long that a loaded machine causes none
	Config     []string      // further lines of redis.conf
}

// Topology is a set of real servers on loopback that end with the test.
type Topology struct {
	Nodes     []*Node // masters and replicas
	Sentinels []*Node
	Clustered bool

	t      testing.TB
	setup  Setup
	access access
}

// Single starts one master.
func Single(t testing.TB, setup Setup) *Topology {
	t.Helper()
	top := newTopology(t, setup)
	master := top.addNode()
	if setup.Replicas {
		top.addNode("replicaof 127.0.0.1 " + master.port)
	}
	top.Settle()
	return top
}

// Sentinel starts a master, its replica and three sentinels.
func Sentinel(t testing.TB, setup Setup) *Topology {
	t.Helper()
	setup.Replicas = true
	top := Single(t, setup)
	config := append([]string{
		fmt.Sprint("sentinel monitor ", MasterName, " 127.0.0.1 ", top.Nodes[0].port, " 2"),
		fmt.Sprint("sentinel down-after-milliseconds ", MasterName, " ", top.setup.DownAfter.Milliseconds()),
		fmt.Sprint("sentinel failover-timeout ", MasterName, " 3000"),
	}, top.access.only(
		"sentinel auth-pass "+MasterName+" "+adminPassword,
		"user "+user+" on >"+Password+" allchannels +@all",
	)...)
	for range 3 {
		top.Sentinels = append(top.Sentinels, startNode(t, top.access, config, "--sentinel"))
	}
	top.Settle()
	return top
}

func newTopology(t testing.TB, setup Setup) *Topology {
	if setup.DownAfter == 0 {
		setup.DownAfter = 30 * time.Second
	}
	top := &Topology{t: t, setup: setup}
	if setup.Secured {
		top.access = securedAccess(t)
	}
	return top
}

func (top *Topology) addNode(config ...string) *Node {
	top.t.Helper()
	// Without pings a replica that has seen no write is not yet eligible for promotion.
	config = append(config, `save ""`, "repl-diskless-sync-delay 0", "repl-ping-replica-period 1")
	if top.setup.AppendOnly {
		// The tests kill processes, not the kernel, so they need the write but not the fsync.
		config = append(config, "appendonly yes", "appendfsync no")
	}
	users := top.access.only("masterauth "+adminPassword, "user "+user+" on >"+Password+" "+userRules)
	node := startNode(top.t, top.access, slices.Concat(config, users, top.setup.Config))
	top.Nodes = append(top.Nodes, node)
	return node
}

// Seeds returns the addresses that a client starts from.
func (top *Topology) Seeds() []string {
	nodes := top.Nodes[:1]
	if top.Clustered {
		nodes = top.Nodes
	} else if top.Sentinels != nil {
		nodes = top.Sentinels
	}
	var addrs []string
	for _, node := range nodes {
		addrs = append(addrs, node.Addr)
	}
	return addrs
}

// URL is the LANEQ_REDIS_URL that reaches the topology.
func (top *Topology) URL() string {
	seeds := top.Seeds()
	query := url.Values{"addr": seeds[1:]}
	if top.Sentinels != nil {
		query.Set("master_name", MasterName)
	}
	return top.access.url(seeds[0], query)
}

// Masters returns the running nodes that take themselves for masters.
func (top *Topology) Masters() []*Node {
	return slices.DeleteFunc(slices.Clone(top.Nodes), func(n *Node) bool { return n.Info("Replication", "role") != "master" })
}

// ReplicaOf returns the node that follows master, or nil.
func (top *Topology) ReplicaOf(master *Node) *Node {
	for _, node := range top.Nodes {
		if node.Info("Replication", "master_port") == master.port {
			return node
		}
	}
	return nil
}

// AwaitPromotion waits until the replica of a killed master has taken over.
func (top *Topology) AwaitPromotion(replica *Node) {
	top.t.Helper()
	Eventually(top.t, replica.Addr+" is promoted", func() bool { return replica.Info("Replication", "role") == "master" })
	for _, sentinel := range top.Sentinels {
		Eventually(top.t, "the sentinels name the new master", func() bool { return sentinel.watched()["port"] == replica.port })
	}
}

// Rejoin starts a former master as the replica of its successor.
func (top *Topology) Rejoin(former, successor *Node) {
	top.t.Helper()
	former.Start()
	if !top.Clustered { // the sentinels would do the same, ten seconds later
		former.Do("replicaof", "127.0.0.1", successor.port)
	}
	top.Settle()
}

// Settle waits until the topology could survive a failover: replicas are in
// step, and all members know each other.
func (top *Topology) Settle() {
	top.t.Helper()
	if top.setup.Replicas {
		Eventually(top.t, "every master has a replica", func() bool {
			masters := top.Masters()
			return 2*len(masters) == len(top.Nodes) && !slices.ContainsFunc(masters, func(master *Node) bool {
				replica := top.ReplicaOf(master)
				return replica == nil || replica.Info("Replication", "master_link_status") != "up" ||
					replica.Info("Replication", "slave_repl_offset") == "0" ||
					!strings.Contains(master.Info("Replication", "slave0"), "state=online")
			})
		})
	}
	for _, sentinel := range top.Sentinels {
		Eventually(top.t, "the sentinels know each other and the replica", func() bool {
			master := sentinel.watched()
			replicas := sentinel.watchedReplicas()
			return master["flags"] == "master" && master["num-other-sentinels"] == "2" &&
				len(replicas) == 1 && replicas[0]["flags"] == "slave"
		})
	}
	if top.Clustered {
		top.settleCluster()
	}
}

// watched is what a sentinel knows of the master.
func (n *Node) watched() map[string]string {
	cmd := redis.NewMapStringStringCmd(context.Background(), "sentinel", "master", MasterName)
	_ = n.Admin.Process(context.Background(), cmd)
	return cmd.Val()
}

func (n *Node) watchedReplicas() []map[string]string {
	cmd := redis.NewMapStringStringSliceCmd(context.Background(), "sentinel", "replicas", MasterName)
	_ = n.Admin.Process(context.Background(), cmd)
	return cmd.Val()
}
