package main

import (
	"context"
	"fmt"
	"net"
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
	onCluster.redis = servers
	return onCluster.hold(ctx, contest{
		workload: "cluster", title: fmt.Sprintf("Spread on a Cluster of %d masters", clusterMasters), headline: true, columns: throughputColumns,
		run: func(ctx context.Context, c contender) (figures, error) {
			return onCluster.spreadTrial(ctx, c, c.settings["split"], spreadLoad(b.messages/4))
		},
		toBaseline: []comparison{{"cluster_redis_cpu", "Spread on Cluster", followupName, redisCPU, goals{floor: atMost(1), target: atMost(0.5)}}},
	})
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
	if _, err := command(ctx, "redis-cli", slices.Concat([]string{"--cluster-yes", "--cluster", "create"}, servers.addrs())...); err != nil {
		return servers, err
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
