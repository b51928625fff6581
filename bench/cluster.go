package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
)

const clusterMasters = 3

// cluster is spread on a Redis Cluster, with the shards that laneq chooses there.
func (b *bench) cluster(ctx context.Context) error {
	servers, err := startCluster(ctx, b.redisArgs)
	defer servers.stop()
	if err != nil {
		return err
	}
	onCluster := *b
	onCluster.redis, onCluster.messages = servers, max(b.messages/3, 1)
	results, err := onCluster.interleave(ctx, b.rounds, []trial{{name: "laneq", run: func(ctx context.Context) (figures, error) {
		return onCluster.spreadTrial(ctx, allContenders["laneq"], 0, onCluster.spreadLoad())
	}}})
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Spread with %s messages on a Cluster of %d masters", formatNumber(onCluster.messages), clusterMasters),
		results, perSecond, redisCPU, clientCPU)
	return nil
}

// startCluster returns the masters that it has started, also with an error.
func startCluster(ctx context.Context, extraArgs []string) (servers masters, err error) {
	for range clusterMasters {
		bus, err := freeAddress()
		if err != nil {
			return servers, err
		}
		_, busPort, _ := net.SplitHostPort(bus)
		m, err := startMaster(ctx, append([]string{"--cluster-enabled", "yes", "--cluster-port", busPort}, extraArgs...))
		if err != nil {
			return servers, err
		}
		servers = append(servers, m)
	}
	create := exec.CommandContext(ctx, "redis-cli", slices.Concat([]string{"--cluster-yes", "--cluster", "create"}, servers.addrs())...)
	if output, err := create.CombinedOutput(); err != nil {
		return servers, fmt.Errorf("%s: %w\n%s", create, err, output)
	}
	return servers, awaitZero(ctx, func() (down int, err error) {
		for _, m := range servers {
			info, err := m.ClusterInfo(ctx).Result()
			if err != nil {
				return 0, err
			}
			if !strings.Contains(info, "cluster_state:ok") {
				down++
			}
		}
		return down, nil
	})
}
