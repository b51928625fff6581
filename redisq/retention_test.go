package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const briefly = 30 * time.Millisecond

func retaining(change func(*redisq.Retention)) func(*redisq.Config) {
	return func(c *redisq.Config) {
		c.Retention = redisq.DefaultRetention()
		change(&c.Retention)
	}
}

var forgetful = retaining(func(k *redisq.Retention) { k.Messages, k.Events, k.Deltas = briefly, briefly, briefly })

// tidy starts a worker that runs nothing and, with its short lease, soon
// expires what is due.
func (r *rig) tidy() {
	r.work(func(c *redisq.WorkerConfig) { c.Lanes, c.Lease = []string{"none"}, 500*time.Millisecond })
}

// passDeltaRetention waits until the deltas of a run that ends now are trimmed.
func (r *rig) passDeltaRetention() {
	r.t.Helper()
	r.tidy()
	run := r.start("streaming", in("streaming"))
	run.Write("text")
	run.finish()
	r.until("deltas are trimmed", func() bool { return len(r.events("streaming", redisq.EventDelta)) == 0 })
}

func (r *rig) forgets(id string) {
	r.t.Helper()
	r.until(id+" is forgotten", func() bool {
		_, err := r.Lookup(r.ctx, r.sessions[id], id)
		return errors.Is(err, redisq.ErrNotFound)
	})
}

// keysWith lists the keys that hold this text, in their name or value.
func (r *rig) keysWith(text string) []string {
	keys, err := r.rdb.Keys(r.ctx, "*").Result()
	r.ok(err)
	return slices.DeleteFunc(keys, func(key string) bool {
		read := map[string][]any{
			"hash": {"hgetall", key}, "set": {"smembers", key}, "zset": {"zrange", key, 0, -1},
			"list": {"lrange", key, 0, -1}, "stream": {"xrange", key, "-", "+"},
		}[r.rdb.Type(r.ctx, key).Val()]
		if read == nil {
			read = []any{"get", key}
		}
		return !strings.Contains(fmt.Sprint(key, r.rdb.Do(r.ctx, read...).Val()), text)
	})
}

func TestByDefaultMessagesAreKeptForADayAndEventsForAnHour(t *testing.T) {
	r := newRig(t)
	kept := redisq.DefaultRetention()
	r.equal("retention", []time.Duration{kept.Messages, kept.Events, kept.Conversations}, []time.Duration{24 * time.Hour, time.Hour, 0})
}

func TestAFinishedMessageKeepsItsReplyButNotItsInput(t *testing.T) {
	r := newRig(t)
	a := r.busy(saying("secret"))
	r.sendAll([]string{"steer", "cancelled"}, saying("secret"))
	r.expect(len(r.keysWith("secret")) > 0, "the search finds nothing")
	r.abort("cancelled")
	a.take("steer")
	a.reply(redisq.Reply{Text: "done"})
	r.equal("reply", r.status("a").Reply.Text, "done")
	r.list("keys with the input", r.keysWith("secret"))
}

func TestAnIDIsFreeAgainAfterItsRetention(t *testing.T) {
	r := newRig(t, forgetful)
	r.tidy()
	r.busy().finish()
	r.forgets("a")
	r.expect(!r.send("a").Duplicate, "still a duplicate")
	r.next("a")
}

func TestABusySessionStillForgetsWhatHasFinished(t *testing.T) {
	r := newRig(t, forgetful)
	r.tidy()
	r.busy().finish()
	r.start("b")
	r.forgets("a")
	r.are(redisq.Running, "b")
}

func TestLastingThingsOutliveEveryRetention(t *testing.T) {
	r := newRig(t, forgetful)
	r.tidy()
	r.pause("paused")
	r.send("waiting", in("waiting"), on("paused"))
	running := r.busy(in("running"))
	r.start("dead", in("dead")).fail(errTool)
	r.undelivered("undelivered", in("undelivered"), on("paused"))
	r.command("/queue collect", in("override"))
	talk := r.start("talk", in("talk"))
	r.ok(talk.Save(r.ctx, "history", []byte("kept")))
	talk.finish()
	for _, id := range []string{"undelivered", "talk"} {
		r.forgets(id)
	}
	r.start("last", in("last")).finish()
	r.forgets("last")

	r.expect(r.send("waiting", in("waiting")).Duplicate, "an unfinished id was forgotten")
	running.goesOn()
	r.list("dead letters", r.dead(), "dead")
	r.equal("outbox", len(r.outbox(redisq.OutboxFilter{})), 1)
	r.equal("override", r.session("override").Override.Mode, modes.Collect)
	r.equal("conversation", string(r.start("more", in("talk")).load("history").Data), "kept")
	r.resume("paused")
	r.equal("text", r.next("waiting").Prompt(), "waiting")
}

func TestAConversationExpiresIfConfigured(t *testing.T) {
	r := newRig(t, retaining(func(k *redisq.Retention) { k.Conversations = 200 * time.Millisecond }))
	r.tidy()
	a := r.busy()
	r.ok(a.Save(r.ctx, "history", []byte("secret")))
	a.finish()
	r.until("the conversation is gone", func() bool { return len(r.keysWith("secret")) == 0 })
	r.are(redisq.Completed, "a")
}

func TestDeltasAreTrimmedSoonAfterTheirRunEnds(t *testing.T) {
	r := newRig(t, retaining(func(k *redisq.Retention) { k.Deltas = briefly }))
	r.tidy()
	a := r.busy()
	a.says("text")
	a.finish()
	r.until("the deltas are gone", func() bool { return len(r.deltas()) == 0 })
	r.equal("reply", r.events(chat, redisq.EventFinished)[0].Reply.Text, "text")
}

func TestAReaderWhoseEventsExpiredIsToldAndGetsTheCurrentState(t *testing.T) {
	r := newRig(t, retaining(func(k *redisq.Retention) { k.Events, k.Deltas = briefly, briefly }))
	r.tidy()
	r.busy().finish()
	r.until("the events are gone", func() bool { return len(r.events(chat, redisq.EventFinished)) == 0 })
	gap := receive(r, "the gap", r.follow(r.status("a").Cursor))
	r.equal("event", gap.Type, redisq.EventGap)
	r.equal("phase", gap.Current.Phase, redisq.PhaseIdle)
}

func TestASessionWithNothingLastingLeavesNoKey(t *testing.T) {
	const session = "passing"
	r := newRig(t, forgetful)
	r.tidy()
	here := []option{in(session), tenant(session), deliverTo(gateway), on("subagent")}
	a := r.busy(here...)
	a.Write("text")
	r.sendAll([]string{"b", "c"}, append(here, as(modes.Followup), capped(1, ""))...)
	r.abort("b")
	r.abort("c")
	r.command("/queue collect", in(session))
	r.command("/queue reset", in(session))
	a.fail(errTool)
	r.ok(r.PurgeDeadLetter(r.ctx, session, "a"))
	c := r.deliver()
	for _, id := range []string{"b", "c", "a"} {
		c.brings(redisq.DeliveryOutcome, id).accept()
	}
	r.until("no key mentions the session", func() bool { return len(r.keysWith(session)) == 0 })
}

func TestDeletingASessionFencesItsRunAndErasesAllButItsIDs(t *testing.T) {
	r := newRig(t, limited("main", 1))
	secret := []option{saying("secret"), from("secret"), thread("secret"), deliverTo(gateway)}
	r.busy(secret...).reply(redisq.Reply{Text: "secret"})
	r.start("dead", secret...).fail(errors.New("secret"))
	run := r.start("running", secret...)
	run.says("secret")
	r.ok(run.Save(r.ctx, "history", []byte("secret")))
	r.sendAll([]string{"folded", "waiting"}, append(secret, as(modes.Followup), capped(1, ""))...)
	r.command("/queue collect")
	r.send("other", in("other"), deliverTo(gateway))

	r.ok(r.DeleteSession(r.ctx, chat))
	run.cancelled(redisq.ErrFenced)
	r.fails(run.Save(r.ctx, "history", []byte("secret")), redisq.ErrFenced)
	run.Write("secret")
	run.reply(redisq.Reply{Text: "secret"})
	r.drain("other")

	for _, id := range []string{"a", "dead", "running", "folded", "waiting"} {
		receipt := r.send(id, secret...)
		r.expect(receipt.Duplicate && receipt.State.Final(), "%s came back: %+v", id, receipt)
	}
	r.list("keys with the text", r.keysWith("secret"))
	r.list("dead letters", r.dead())
	r.equal("events", len(r.events(chat)), 0)
	r.equal("override", r.session(chat).Override, modes.Settings{})
	r.equal("entries of other sessions", len(r.outbox(redisq.OutboxFilter{Session: "other"})), 1)
	r.list("what the gateway hears", pluck(r.outbox(redisq.OutboxFilter{Session: chat}), func(d redisq.Delivery) string {
		return fmt.Sprint(d.Kind, " ", d.RunID, " ", d.State, " ", d.Reason, d.MessageIDs)
	}), "outcome "+run.ID+" aborted deleted[running]")
	r.list("sessions", r.listed(redisq.SessionFilter{}), "other")
	r.equal("depth", r.lane("main").Depth, 0)
	fresh := r.start("fresh")
	r.expect(fresh.Fence > run.Fence, "fence went from %d to %d", run.Fence, fresh.Fence)
}

func TestDeletingASessionReleasesThoseWhoWaitOnIt(t *testing.T) {
	r := newRig(t)
	r.send("a")
	outcome := make(chan redisq.Status, 1)
	go func() {
		status, _ := r.Wait(r.ctx, chat, "a")
		outcome <- status
	}()
	r.are(redisq.Waiting, "a")
	r.ok(r.DeleteSession(r.ctx, chat))
	r.equal("state", receive(r, "the wait to end", outcome).State, redisq.Cancelled)
}

func TestADeletedSessionsIDsExpire(t *testing.T) {
	r := newRig(t, forgetful)
	r.tidy()
	r.send("a", in("passing"))
	r.ok(r.DeleteSession(r.ctx, "passing"))
	r.until("no key mentions the session", func() bool { return len(r.keysWith("passing")) == 0 })
}

func TestPurgingAnOutcomeLeavesNoMemo(t *testing.T) {
	r := newRig(t)
	c := r.attentive(0)
	a := r.next("a")
	started := c.brings(redisq.DeliveryStarted, "a")
	started.memo = "secret"
	started.accept()
	a.finish()
	outcome := c.brings(redisq.DeliveryOutcome, "a")
	r.ok(r.PurgeDelivery(r.ctx, outcome.ID))
	r.list("keys with the memo", r.keysWith("secret"))
}

func TestDeletingASessionTellsEvenAReaderWhoIsUpToDate(t *testing.T) {
	r := newRig(t)
	events := r.follow(r.send("a").Cursor)
	receive(r, "queued", events)
	r.ok(r.DeleteSession(r.ctx, chat))
	gap := receive(r, "the gap", events)
	r.equal("event", gap.Type, redisq.EventGap)
	r.equal("phase", gap.Current.Phase, redisq.PhaseIdle)
	r.send("b")
	r.list("next event", receive(r, "queued", events).MessageIDs, "b")
}

func TestADeletedSessionIsInNoList(t *testing.T) {
	r := newRig(t)
	r.busy(tenant("acme"), on("cron"), deliverTo(gateway)).fail(errTool)
	r.pause("cron")
	r.send("waiting", tenant("acme"), on("cron"))
	r.ok(r.DeleteSession(r.ctx, chat))

	for _, filter := range []redisq.SessionFilter{{}, {Busy: true}, {Tenant: "acme"}, {Phase: redisq.PhaseIdle}, {Prefix: chat}} {
		r.list("sessions", r.listed(filter))
	}
	r.list("tasks", r.tasks(redisq.TaskFilter{}))
	r.list("dead letters", r.dead())
	r.equal("outbox entries", len(r.outbox(redisq.OutboxFilter{})), 0)
}

func briskLease(c *redisq.WorkerConfig) { c.Lease = faultLease }

func TestAShorterRetentionFreesWhatIsStoredAlready(t *testing.T) {
	r := newRig(t)
	r.serve(replying("secret"), briskLease)
	r.flood(numbered("s", 300), func(*redisq.Message) {})
	r.until("all have run", func() bool { return r.lane("main").Depth == 0 })

	r.elsewhere(func(c *redisq.Config) {
		c.Retention = redisq.Retention{Messages: time.Millisecond, Events: time.Millisecond}
	})
	r.until("every session is forgotten", func() bool { return len(r.listed(redisq.SessionFilter{})) == 0 })
	r.list("keys with a reply", r.keysWith("secret"))
}

func TestANewRetentionOfConversationsFreesThoseThatAreAllThatIsLeft(t *testing.T) {
	brief := redisq.Retention{Messages: time.Millisecond, Events: time.Millisecond}
	r := newRig(t, func(c *redisq.Config) { c.Retention = brief })
	r.serve(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, run.Save(ctx, "history", []byte("secret"))
	}, briskLease)
	r.send("a")
	r.until("only the conversation is left", func() bool {
		return len(r.rdb.Keys(r.ctx, "*:store:*").Val()) == 1 && len(r.rdb.Keys(r.ctx, "*:expiry").Val()) == 0 && r.lane("main").Depth == 0
	})

	r.elsewhere(func(c *redisq.Config) { c.Retention.Conversations = time.Millisecond })
	r.until("the conversation is gone", func() bool { return len(r.keysWith("secret")) == 0 })
}
