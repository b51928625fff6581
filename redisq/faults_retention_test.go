package redisq_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

var oneOffSessions = flag.Int("one-off-sessions", 120, "how many sessions the retention test ends; make chaos asks for 50,000")

func TestOneOffSessionsLeaveNothingAfterTheRetention(t *testing.T) {
	t.Parallel()
	sessions := *oneOffSessions
	const kept = 200 * time.Millisecond
	cfg := mainLimit(1000)
	cfg.Retention = redisq.Retention{Messages: kept, Events: kept, Deltas: kept, EventBytes: 1 << 20}
	client := redis.NewClient(&redis.Options{Addr: testredis.Addr(t), ContextTimeoutEnabled: true})
	p := startProcess(t, client, cfg)
	p.work(redisq.WorkerConfig{Lanes: []string{"main"}, Concurrency: 1000, Lease: 5 * time.Second},
		func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
			run.Write("some text")
			switch run.Prompt() {
			case "abort":
				_, _ = p.Abort(ctx, redisq.AbortRequest{Session: run.Session})
				<-ctx.Done()
			case "hang":
				<-ctx.Done()
			}
			return redisq.Reply{}, ctx.Err()
		})

	var ended int
	endSessions := func(count int) {
		var group errgroup.Group
		group.SetLimit(128)
		for range count {
			ended++
			session, way := fmt.Sprint(ended), ended%6
			group.Go(func() error { return p.endOneOff(session, way) })
		}
		p.ok(group.Wait())
		p.wantRest()
		testredis.Eventually(t, "every session is forgotten", func() bool {
			page, err := p.Sessions(p.ctx, redisq.SessionFilter{}, redisq.PageRequest{})
			return err == nil && len(page.Items) == 0
		})
	}
	endSessions(6) // makes the keys that the queue keeps for good
	baseline := storedItems(p, client)
	endSessions(sessions)
	testredis.Eventually(t, "Redis is back at its baseline", func() bool { return storedItems(p, client) <= baseline })

	totals, err := p.Totals(p.ctx)
	p.ok(err)
	for _, state := range []redisq.State{redisq.Completed, redisq.TimedOut, redisq.Aborted, redisq.Cancelled, redisq.Superseded, redisq.Dropped} {
		if totals[string(state)] < int64(sessions/6) {
			t.Errorf("only %d messages ended as %s", totals[string(state)], state)
		}
	}
}

func (p process) endOneOff(session string, way int) error {
	m := followup(session, "A")
	switch way {
	case 0:
		return p.insist(m)
	case 1:
		m.Text, m.Timeout = "hang", time.Millisecond
		return p.insist(m)
	case 2:
		m.Text = "abort"
		return p.insist(m)
	}
	m.Lane = "unserved"
	messages := []redisq.Message{m}
	switch m.ID = "B"; way {
	case 3:
		m.Queue.Mode = modes.Interrupt
		messages = append(messages, m)
	case 4:
		m.Queue.Cap, m.Queue.Drop = 1, modes.DropOld
		messages = append(messages, m, m)
		messages[2].ID = "C"
	}
	for _, m := range messages {
		if err := p.insist(m); err != nil {
			return err
		}
	}
	_, err := p.Abort(p.ctx, redisq.AbortRequest{Session: session})
	return err
}

// storedItems counts keys and what is in them, since a shared hash can leak as well as the key space.
// Leases are left out, and the last answer that Redis keeps for each live caller.
func storedItems(p process, client *redis.Client) (items int64) {
	lengths := map[string]string{"hash": "hlen", "zset": "zcard", "set": "scard", "list": "llen", "stream": "xlen", "string": "exists"}
	keys, err := client.Keys(p.ctx, "*").Result()
	p.ok(err)
	for _, key := range keys {
		if client.PTTL(p.ctx, key).Val() == -1 && !strings.Contains(key, ":call:") {
			length, _ := client.Do(p.ctx, lengths[client.Type(p.ctx, key).Val()], key).Int64()
			items += 1 + length
		}
	}
	return items
}
