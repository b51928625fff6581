//go:build realredis

package redisq_test

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestOutagesThatOutlastTheLeaseCountNoFailure(t *testing.T) {
	t.Parallel()
	top := testredis.Single(t, testredis.Setup{AppendOnly: true})
	server, p, attempts := top.Nodes[0], processOn(t, top, redisq.Config{}), make(chan context.Context)
	finish := make(chan struct{})
	p.work(redisq.WorkerConfig{Lease: 2 * faultLease}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		attempts <- ctx
		select {
		case <-ctx.Done():
		case <-finish:
		}
		return redisq.Reply{}, context.Cause(ctx)
	})
	p.post(followup("s", "A"))
	for range 3 {
		attempt := awaited(t, attempts)
		server.Kill()
		awaited(t, attempt.Done())
		server.Start()
	}
	awaited(t, attempts)
	close(finish)
	p.wantEnd("s", "A", redisq.Completed)
}

func TestAReaderFromAfterARestoredSnapshotMeetsAGap(t *testing.T) {
	for name, later := range map[string]int{"a shorter log": 0, "a log as long": 1, "a longer log": 3} {
		t.Run(name, func(t *testing.T) {
			r, server := onServer(t)
			r.serve(replying("done"), usualLease)
			turn := func(id string) {
				r.send(id, as(modes.Followup))
				r.ends(redisq.Completed, id)
			}
			turn("kept")
			server.Do("save")
			turn("lost")
			events := r.events(chat)
			server.Kill()
			server.Start()
			for _, id := range numbered("later", later) {
				turn(id)
			}

			for _, event := range events {
				resumed, err := r.History(r.ctx, chat, event.Cursor)
				r.ok(err)
				isGap := len(resumed) > 0 && resumed[0].Type == redisq.EventGap
				r.expect(isGap == (event.MessageIDs[0] == "lost"), "after %s of %s came %+v", event.Type, event.MessageIDs, resumed)
			}
		})
	}
}

func TestASendWhoseMessageIsRefusedStoresNothing(t *testing.T) {
	for path, options := range map[string][]option{"appended": nil, "committed": {saying("/steer hello")}} {
		for cause, c := range map[string]struct {
			spoil, mend func(*redis.Client, string) redis.Cmder
		}{
			"an ACL": {
				func(c *redis.Client, _ string) redis.Cmder { return c.ACLSetUser(t.Context(), "default", "-xadd") },
				func(c *redis.Client, _ string) redis.Cmder { return c.ACLSetUser(t.Context(), "default", "+xadd") },
			},
			"a wrong type": {
				func(c *redis.Client, inbox string) redis.Cmder { return c.Set(t.Context(), inbox, "damaged", 0) },
				func(c *redis.Client, inbox string) redis.Cmder { return c.Del(t.Context(), inbox) },
			},
		} {
			t.Run(path+" with "+cause, func(t *testing.T) {
				r := ownRedis(t)
				r.send("first")
				inbox := r.keyOf("inbox")
				r.abort("first")

				r.ok(c.spoil(r.rdb, inbox).Err())
				for range 2 {
					_, err := r.try("a", options...)
					r.expect(err != nil, "the send was accepted")
					r.unknown("a")
				}
				r.idle()
				r.equal("depth", r.lane("main").Depth, 0)

				r.ok(c.mend(r.rdb, inbox).Err())
				r.equal("duplicate", r.send("a", options...).Duplicate, false)
				r.work()
				r.drain("a")
			})
		}
	}
}
