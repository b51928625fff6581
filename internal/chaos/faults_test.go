//go:build chaos

package chaos

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/internal/testredis"
)

// A fault does its harm and then puts back what an operator would.
type fault struct {
	name   string
	inject func(*fleet, *rand.Rand)
}

var (
	faultsAnywhere = []fault{
		{"kill -9", killWorker},
		{"SIGSTOP", freezeWorker},
		{"SIGTERM", terminateWorker},
		{"script flush", flushScripts},
		{"cut connections", cutConnections},
		{"cut pub/sub", cutSubscriptions},
		{"lost replies", loseReplies},
		earlyExpiry,
	}
	earlyExpiry = fault{"early lease expiry", expireLease}
	restart     = fault{"Redis restart", restartRedis}
	failover    = fault{"failover", failOver}
	migration   = fault{"slot migration", migrateSlot}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)))
}

func killWorker(f *fleet, random *rand.Rand) {
	index := random.IntN(workers)
	f.workers[index].Kill()
	f.startWorker(index)
}

// freezeWorker usually outlasts the lease, and sometimes only just.
func freezeWorker(f *fleet, random *rand.Rand) {
	worker := pick(random, f.workers[:])
	worker.Freeze()
	time.Sleep(between(random, lease*3/4, lease*3/2))
	worker.Thaw()
}

func terminateWorker(f *fleet, random *rand.Rand) {
	index := random.IntN(workers)
	f.workers[index].Term()
	if code := f.workers[index].Wait(); code != 0 {
		f.t.Errorf("%s answered SIGTERM with exit code %d", f.workers[index], code)
	}
	f.startWorker(index)
}

// expireLease does to one lease what a forward jump of Redis's clock does. Its
// worker has no reason to stop, so only the fence stands in its way.
func expireLease(f *fleet, random *rand.Rand) {
	master := pick(random, f.redis.Masters())
	var leases []any
	testredis.Eventually(f.t, master.Addr+" has a lease", func() bool {
		leases = master.Do("keys", "*:lease:*").([]any)
		return len(leases) > 0 || f.link.Sabotage != nil // a sabotaged worker never takes another
	})
	if len(leases) == 0 {
		return
	}
	key := pick(random, leases).(string)
	shard, worker, _ := strings.Cut(key, "lease:")
	// A lock that is merely missing is taken again, so the deadline passes in the same step.
	// Both stay so until another worker has had time to notice, since a sabotaged one would renew them.
	for end := time.Now().Add(lease / 2); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		master.Do("eval", "redis.call('DEL', KEYS[1]) return redis.call('ZADD', KEYS[2], 'XX', 'LT', 1, ARGV[1])", 2, key, shard+"workers", worker)
	}
}

func flushScripts(f *fleet, _ *rand.Rand) {
	for _, master := range f.redis.Masters() {
		master.Do("script", "flush")
		master.Do("function", "flush")
	}
}

func (f *fleet) proxyOfAMaster(random *rand.Rand) *testredis.Proxy {
	return f.proxies[slices.Index(f.redis.Nodes, pick(random, f.redis.Masters()))]
}

func cutConnections(f *fleet, random *rand.Rand) {
	proxy := f.proxyOfAMaster(random)
	proxy.Cut()
	time.Sleep(between(random, 0, lease/2))
	proxy.Restore()
}

func cutSubscriptions(f *fleet, _ *rand.Rand) {
	for _, node := range f.redis.Nodes {
		node.Do("client", "kill", "type", "pubsub")
	}
}

func loseReplies(f *fleet, random *rand.Rand) {
	proxy := f.proxyOfAMaster(random)
	for range 5 {
		proxy.LoseReplies(between(random, 10*time.Millisecond, 100*time.Millisecond))
		time.Sleep(100 * time.Millisecond)
	}
}

func restartRedis(f *fleet, random *rand.Rand) {
	master := f.redis.Nodes[0]
	master.Kill()
	time.Sleep(between(random, 0, lease))
	master.Start()
}

func failOver(f *fleet, random *rand.Rand) {
	master := pick(random, f.redis.Masters())
	replica := f.redis.ReplicaOf(master)
	master.Kill()
	f.redis.AwaitPromotion(replica)
	time.Sleep(between(random, 0, time.Second))
	f.redis.Rejoin(master, replica)
}

// migrateSlot takes from the master that has the most shards, so that none is left without.
func migrateSlot(f *fleet, random *rand.Rand) {
	masters := f.redis.Masters()
	slices.SortFunc(masters, func(a, b *testredis.Node) int { return len(b.SlotsInUse()) - len(a.SlotsInUse()) })
	f.redis.MoveSlot(pick(random, masters[0].SlotsInUse()), masters[0], pick(random, masters[1:]), 100, func() {
		time.Sleep(5 * time.Millisecond)
	})
	f.redis.Settle()
}
