//go:build realredis

package redisq_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

var fullSize = flag.Bool("full-size", false, "run the tests of large sessions at full size, and with limits on time; make chaos does")

func sized(full, quick int) int {
	if *fullSize {
		return full
	}
	return quick
}

// onServer returns a rig on a real server with further lines of redis.conf.
func onServer(t *testing.T, config ...string) (*rig, *testredis.Node) {
	if !*fullSize {
		t.Parallel()
	}
	server := testredis.Single(t, testredis.Setup{Config: config}).Nodes[0]
	return openRig(t, server.Addr, oneShard), server
}

func mebibytes(server *testredis.Node, section, field string) float64 {
	return server.Number(section, field) / (1 << 20)
}

// besideAChat keeps another session talking while f runs, and fails if a turn of it is slow or a worker loses its lease.
func (r *rig) besideAChat(f func()) {
	r.t.Helper()
	r.until("a worker is listed", func() bool { return len(r.workerIDs()) > 0 })
	leases, slowest := r.workerIDs(), time.Duration(0)
	var done atomic.Bool
	var talking errgroup.Group
	talking.Go(func() error {
		for ; !done.Load(); time.Sleep(5 * time.Millisecond) {
			began := time.Now()
			receipt, err := r.Send(r.ctx, redisq.Message{Session: "neighbour", Text: "hello"})
			if err == nil {
				_, err = r.Wait(r.ctx, "neighbour", receipt.ID)
			}
			if slowest = max(slowest, time.Since(began)); err != nil {
				return err
			}
		}
		return nil
	})
	f()
	done.Store(true)
	r.ok(talking.Wait())
	r.list("leases", r.workerIDs(), leases...)
	r.expect(slowest < time.Duration(sized(1, 5))*time.Second, "a neighbour's turn took %s", slowest)
}

func (r *rig) workerIDs() []string {
	workers, err := r.Workers(r.ctx)
	r.ok(err)
	return pluck(workers, func(w redisq.Worker) string { return w.ID })
}

// answering gives the chat's messages a reply of a size, and others a short one.
func answering(size int) redisq.Handler {
	long := strings.Repeat("x", size)
	return func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		if run.Session == "neighbour" {
			return redisq.Reply{Text: "hello"}, nil
		}
		return redisq.Reply{Text: long}, nil
	}
}

func usualLease(c *redisq.WorkerConfig) { c.Lease = 0 }

// replyBytes reads the chat's log, and adds up its replies.
func (r *rig) replyBytes(replies int) (bytes int, err error) {
	for event, err := range r.Events(r.ctx, chat, "") {
		if err != nil {
			return bytes, err
		}
		if event.Type == redisq.EventFinished {
			if bytes, replies = bytes+len(event.Reply.Text), replies-1; replies == 0 {
				break
			}
		}
	}
	return bytes, nil
}

func TestManyReadersOfLargeRepliesDisturbNoOtherSession(t *testing.T) {
	for name, c := range map[string]struct{ readers, replies, size int }{
		"one large reply": {130, 1, 7800 << 10},
		"many replies":    {sized(200, 20), 250, 16 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			r, server := onServer(t)
			r.serve(answering(c.size), usualLease)
			ids := numbered("m", c.replies)
			r.sendAll(ids, as(modes.Followup), capped(c.replies, ""), streamed(redisq.StreamOff))
			r.ends(redisq.Completed, ids[c.replies-1])
			peak := mebibytes(server, "Memory", "used_memory_peak")

			r.besideAChat(func() {
				var readers errgroup.Group
				for range c.readers {
					readers.Go(func() error {
						bytes, err := r.replyBytes(c.replies)
						if err == nil && bytes != c.replies*c.size {
							err = fmt.Errorf("a reader got %d bytes", bytes)
						}
						return err
					})
				}
				r.ok(readers.Wait())
			})
			growth := mebibytes(server, "Memory", "used_memory_peak") - peak
			r.expect(growth < 20, "Redis grew by %.0f MiB", growth)
		})
	}
}

// replySizes notes the most strings that any reply of the script has had.
type replySizes struct{ most atomic.Int64 }

func (*replySizes) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*replySizes) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (s *replySizes) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if call, ok := cmd.(*redis.Cmd); ok {
			reply, _ := call.Slice() // any other reply is small
			s.most.Store(max(s.most.Load(), int64(len(reply)+len(call.Args()))))
		}
		return err
	}
}

func TestALargeSessionIsDeletedInShortCalls(t *testing.T) {
	r, server := onServer(t, "slowlog-log-slower-than 10000")
	records := sized(100_000, 5000)
	var senders errgroup.Group
	senders.SetLimit(64)
	for _, id := range numbered("m", records) {
		senders.Go(func() error {
			_, err := r.Send(r.ctx, redisq.Message{Session: chat, ID: id, Text: "/queue", Deliver: gateway})
			return err
		})
	}
	r.ok(senders.Wait())
	sizes := new(replySizes)
	r.rdb.AddHook(sizes)
	server.Do("slowlog", "reset")

	r.ok(r.DeleteSession(r.ctx, chat))
	if slow := r.rdb.SlowLogGet(r.ctx, 1).Val(); *fullSize && len(slow) > 0 {
		t.Errorf("a call took %s", slow[0].Duration)
	}
	r.expect(sizes.most.Load() < 2000, "a call and its reply had %d strings", sizes.most.Load())
	r.equal("outbox entries", len(r.outbox(redisq.OutboxFilter{})), 0)
	for _, id := range []string{"m0", fmt.Sprint("m", records-1)} {
		status, err := r.Lookup(r.ctx, chat, id)
		r.ok(err)
		r.expect(status.Reason == "deleted" && status.Reply == nil, "%s is %+v", id, status)
	}
}

func TestNewTurnsWaitWhenRepliesFillRedisAndGoOnOnceTheRetentionIsShortened(t *testing.T) {
	r, server := onServer(t, "maxmemory 30mb")
	messages := sized(5000, 1500)
	r.flood(numbered("s", messages), streamed(redisq.StreamOff))
	var runs atomic.Int64
	reply := answering(50 << 10)
	r.serve(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		runs.Add(1)
		return reply(ctx, run)
	}, func(c *redisq.WorkerConfig) { c.Lease = 2 * time.Second })

	r.until("Redis is full and nothing runs", func() bool {
		return mebibytes(server, "Memory", "used_memory") > 0.95*30 && r.lane("main").Active == 0
	})
	r.expect(runs.Load() < int64(messages)/2, "%d turns ran", runs.Load())

	r.elsewhere(func(c *redisq.Config) { c.Retention = redisq.Retention{Messages: time.Millisecond} })
	testredis.Eventually(t, "the backlog has drained", func() bool { return runs.Load() == int64(messages) })
	peak := mebibytes(server, "Memory", "used_memory_peak")
	r.expect(peak < 33, "Redis reached %.0f MiB", peak)
}

func TestARunItsChildAndItsRetryGoOnWhenRedisIsFull(t *testing.T) {
	r, server := onServer(t)
	r.work(func(c *redisq.WorkerConfig) { c.Lease = 5 * time.Second })
	parent := r.start("a")
	r.pause("main")
	r.send("new", in("new"))
	server.Do("config", "set", "maxmemory", "100kb")
	time.Sleep(3 * time.Second) // no process uses a reading of Redis's memory that is older

	r.resume("main")
	r.ok(parent.Save(r.ctx, "notes", []byte("kept")))
	r.next(parent.spawn("child").ID).finish()
	parent.retry()
	r.next("a").finish()
	r.are(redisq.Waiting, "new")

	server.Do("config", "set", "maxmemory", "0")
	r.next("new").finish()
}

// The pause is as long as the move, so the figures in docs/operations.md are those of this test's log.
func TestSendsWaitOutASlotMigration(t *testing.T) {
	sizes := []int{300}
	if *fullSize {
		sizes = []int{1000, 10_000}
	} else {
		t.Parallel()
	}
	for _, sessions := range sizes {
		top := testredis.Cluster(t, testredis.Setup{})
		cfg := mainLimit(256)
		cfg.Shards, cfg.CallTimeout = 1, time.Minute
		p := processOn(t, top, cfg)
		stop := p.work(redisq.WorkerConfig{Concurrency: 256}, replying(strings.Repeat("x", 200)))
		var senders errgroup.Group
		senders.SetLimit(128)
		for _, session := range numbered("s", sessions) {
			senders.Go(func() error { return p.insist(followup(session, "A")) })
		}
		p.ok(senders.Wait())
		p.wantRest()
		stop()

		from, to := top.Nodes[0], top.Nodes[1]
		keys, size := from.Do("dbsize"), mebibytes(from, "Memory", "used_memory_dataset")
		var answered time.Time
		began := time.Now()
		sendMeanwhile := sync.OnceFunc(func() {
			senders.Go(func() error {
				_, err := p.Send(p.ctx, followup("meanwhile", "A"))
				answered = time.Now()
				return err
			})
		})
		top.MoveSlot(from.SlotsInUse()[0], from, to, 100, sendMeanwhile)
		moved := time.Now()
		p.ok(senders.Wait())
		t.Logf("%d sessions, %d keys, %.0f MiB: the move took %s, and the pause %s", sessions, keys, size, moved.Sub(began), answered.Sub(began))
		if late := answered.Sub(moved); late > time.Duration(sized(1, 5))*time.Second {
			t.Errorf("the send was answered %s after the move", late)
		}
	}
}
