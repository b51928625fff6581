package testredis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	clusterMasters = 3
	clusterSlots   = 16384
)

// Cluster starts three masters that share the slots evenly.
func Cluster(t testing.TB, setup Setup) *Topology {
	t.Helper()
	top := newTopology(t, setup)
	top.Clustered = true
	for i := range clusterMasters {
		top.addMember(i).Do("cluster", "addslotsrange", i*clusterSlots/clusterMasters, (i+1)*clusterSlots/clusterMasters-1)
	}
	if setup.Replicas {
		for i, master := range top.Nodes {
			replica, id := top.addMember(clusterMasters+i), master.id()
			Eventually(t, "the replica knows its master", func() bool {
				return replica.Admin.ClusterReplicate(context.Background(), id).Err() == nil
			})
		}
	}
	top.Settle()
	return top
}

// addMember introduces the new node to all others, which is quicker than gossip.
func (top *Topology) addMember(index int) *Node {
	top.t.Helper()
	bus := FreePort(top.t)
	node := top.addNode("cluster-enabled yes", "cluster-port "+bus, "cluster-allow-replica-migration no",
		fmt.Sprint("cluster-node-timeout ", top.setup.DownAfter.Milliseconds()))
	node.Do("cluster", "set-config-epoch", index+1)
	for _, other := range top.Nodes[:index] {
		other.Do("cluster", "meet", "127.0.0.1", node.port, bus)
	}
	return node
}

func (n *Node) id() string { return n.Do("cluster", "myid").(string) }

func (top *Topology) settleCluster() {
	top.t.Helper()
	replicas := len(top.Nodes) - clusterMasters
	for _, node := range top.Nodes {
		Eventually(top.t, node.Addr+" sees a healthy cluster", func() bool {
			view := node.Admin.ClusterNodes(context.Background()).Val()
			return strings.Contains(node.Admin.ClusterInfo(context.Background()).Val(), "cluster_state:ok") &&
				strings.Count(view, "master") == clusterMasters && strings.Count(view, "slave") == replicas &&
				!strings.Contains(view, "fail")
		})
	}
}

// SlotsInUse returns the slots of the shards that a master holds.
func (n *Node) SlotsInUse() (slots []int) {
	n.t.Helper()
	for _, key := range n.Do("keys", "*}:ledger").([]any) {
		slots = append(slots, int(n.Do("cluster", "keyslot", key).(int64)))
	}
	slices.Sort(slots)
	return slots
}

// MoveSlot migrates a slot as redis-cli does, batch keys at a time, and calls
// between while the slot's keys are split over both masters.
func (top *Topology) MoveSlot(slot int, from, to *Node, batch int, between func()) {
	top.t.Helper()
	to.Do("cluster", "setslot", slot, "importing", from.id())
	from.Do("cluster", "setslot", slot, "migrating", to.id())
	for {
		keys := from.Do("cluster", "getkeysinslot", slot, batch).([]any)
		if len(keys) == 0 {
			break
		}
		from.Do(append([]any{"migrate", "127.0.0.1", to.port, "", 0, 30000, "keys"}, keys...)...)
		between()
	}
	id := to.id()
	to.Do("cluster", "setslot", slot, "node", id)
	for _, master := range top.Masters() {
		master.Do("cluster", "setslot", slot, "node", id)
	}
}
