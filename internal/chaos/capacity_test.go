//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

func TestCapacityIsSpreadOverACluster(t *testing.T) {
	const largestShare = 0.45
	f := newFleet(t, testredis.Cluster(t, testredis.Setup{}))
	wantNoViolations(t, f.run(max(*minMessages, 20000), 0, nil))

	spent, total := map[string]float64{}, 0.0
	for _, master := range f.redis.Masters() {
		spent[master.Addr] = master.Number("CPU", "used_cpu_user") + master.Number("CPU", "used_cpu_sys")
		total += spent[master.Addr]
	}
	for addr, seconds := range spent {
		t.Logf("%s: %.2f s of CPU, %.1f%%", addr, seconds, 100*seconds/total)
		if seconds/total > largestShare {
			t.Errorf("%s did more than %.0f%% of the work", addr, 100*largestShare)
		}
	}
}

func TestCapacityIsNotLostToALimit(t *testing.T) {
	const turns, length, smallestShare = 1200, 100 * time.Millisecond, 0.95
	for name, start := range map[string]func(testing.TB, testredis.Setup) *testredis.Topology{
		"single": testredis.Single, "cluster": testredis.Cluster,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, start(t, testredis.Setup{}))
			rate := func(limit int) float64 {
				open := func() *redisq.Queue { return f.open(map[string]int{"main": limit}) }
				f.fill(open(), turns, 1, fmt.Sprint("limit", limit))
				var left sync.WaitGroup
				left.Add(turns)
				queues := []*redisq.Queue{open(), open(), open(), open()}
				began := time.Now()
				for _, q := range queues {
					defer redisqtest.Work(t, q, redisq.WorkerConfig{Concurrency: 10}, func(context.Context, *redisq.Run) (redisq.Reply, error) {
						time.Sleep(length)
						left.Done()
						return redisq.Reply{}, nil
					})()
				}
				left.Wait()
				return turns / time.Since(began).Seconds()
			}
			free, limited := rate(10000), rate(40)
			t.Logf("four workers of 10: %.1f runs a second with no limit, %.1f with a limit of 40", free, limited)
			if limited < smallestShare*free {
				t.Error("the limit costs more than 5%")
			}
		})
	}
}

// The figures behind the formula in docs/operations.md.
func TestCapacityInRedisMemory(t *testing.T) {
	const sessions, depth, largestOverhead = 2000, 21, 1024
	f := newFleet(t, testredis.Single(t, testredis.Setup{}))
	q := f.open(map[string]int{"main": 64})
	used := func() float64 { return f.redis.Nodes[0].Number("Memory", "used_memory") }
	finish := func() {
		defer redisqtest.Work(t, q, redisq.WorkerConfig{}, func(context.Context, *redisq.Run) (redisq.Reply, error) {
			return redisq.Reply{Text: text}, nil
		})()
		if leftovers := f.awaitRest(q); leftovers != nil {
			t.Fatal(leftovers)
		}
	}
	// Sessions of two depths tell a session's cost from a message's.
	measure := func(depth int) (waiting, finished float64) {
		before := used()
		f.fill(q, sessions, depth, fmt.Sprint("depth", depth))
		waiting = (used() - before) / sessions
		finish()
		return waiting, (used() - before) / sessions
	}
	measure(2) // warms up buffers and the script
	waitingOne, finishedOne := measure(1)
	waitingMany, finishedMany := measure(depth)
	for _, c := range []struct {
		state     string
		one, many float64
	}{{"waiting", waitingOne, waitingMany}, {"finished", finishedOne, finishedMany}} {
		message := (c.many - c.one) / (depth - 1)
		t.Logf("%s: %.0f bytes a session, and %.0f a message beyond its %d of text", c.state, c.one-message, message-float64(len(text)), len(text))
		if message-float64(len(text)) > largestOverhead {
			t.Errorf("a %s message takes over %d bytes beyond its text", c.state, largestOverhead)
		}
	}
}

var text = strings.Repeat("x", 200)

func (f *fleet) fill(q *redisq.Queue, sessions, depth int, prefix string) {
	var group errgroup.Group
	group.SetLimit(64)
	settings := modes.Settings{Mode: modes.Followup, Debounce: new(time.Duration), Cap: depth}
	for i := range sessions * depth {
		group.Go(func() error {
			_, err := q.Send(f.t.Context(), redisq.Message{Session: fmt.Sprint(prefix, ":", i%sessions), Text: text, Queue: settings})
			return err
		})
	}
	f.succeed(group.Wait())
}
