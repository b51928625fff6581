// Package testredis gives the project's tests their Redis servers.
package testredis

import (
	"os"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// Real reports whether [Addr] starts real servers, as it does with LANEQ_TEST_REDIS=real.
func Real() bool { return os.Getenv("LANEQ_TEST_REDIS") == "real" }

// Addr starts an empty server for this test: embedded, or a real one.
func Addr(t testing.TB) string {
	t.Helper()
	if Real() {
		return Single(t, Setup{}).Nodes[0].Addr
	}
	return redisqtest.NewClient(t).Options().Addr
}

// Client returns a client of a new server from [Addr].
func Client(t testing.TB) redis.UniversalClient {
	t.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: Addr(t)})
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

// Open returns a queue on a new server from [Addr].
func Open(t testing.TB, cfg redisq.Config) *redisq.Queue {
	t.Helper()
	return redisqtest.OpenOn(t, Client(t), cfg)
}
