//go:build realredis

package config_test

import (
	"testing"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

func TestTheURLAloneReachesEverySecuredTopology(t *testing.T) {
	for name, start := range map[string]func(testing.TB, testredis.Setup) *testredis.Topology{
		"single": testredis.Single, "sentinel": testredis.Sentinel, "cluster": testredis.Cluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q, err := redisq.Open(t.Context(), client(t, start(t, testredis.Setup{Secured: true}).URL()), redisq.Config{})
			if err != nil {
				t.Fatal(err)
			}
			defer q.Close()
			for _, session := range []string{"a", "b", "c", "d", "e", "f"} {
				receipt, err := q.Send(t.Context(), redisq.Message{Session: session, Text: "hello"})
				if err != nil || receipt.State != redisq.Waiting {
					t.Errorf("%+v, %v", receipt, err)
				}
			}
		})
	}
}
