package redisq_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// oneShard is for rules of order between sessions, which is exact only within
// a shard.
func oneShard(c *redisq.Config) { c.Shards = 1 }

// sendApart sends each message to a session of the same name.
func (r *rig) sendApart(ids []string, options ...option) {
	r.t.Helper()
	for _, id := range ids {
		r.send(id, append(options, in(id))...)
	}
}

// flood sends a message to each session, many at a time.
func (r *rig) flood(sessions []string, change option) {
	r.t.Helper()
	var senders errgroup.Group
	senders.SetLimit(64)
	for _, session := range sessions {
		senders.Go(func() error {
			m := redisq.Message{Session: session, Text: "flood"}
			change(&m)
			_, err := r.Send(r.ctx, m)
			return err
		})
	}
	r.ok(senders.Wait())
}

func TestLanesRunUpToTheirDefaultLimits(t *testing.T) {
	for lane, limit := range map[string]int{"main": 4, "subagent": 8, "cron": 1, "cron-nested": 1, "nested": 1, "custom": 1} {
		t.Run(lane, func(t *testing.T) {
			r := newRig(t)
			r.work()
			r.work()
			var last *turn
			for _, id := range numbered("m", limit) {
				last = r.start(id, in(id), on(lane))
			}
			r.send("over", on(lane))
			r.stillWaiting("over")
			l := r.lane(lane)
			r.equal("limit, active, ready, depth", []int{l.Limit, l.Active, l.Ready, l.Depth}, []int{limit, limit, 1, limit + 1})
			last.finish()
			r.next("over")
		})
	}
}

func TestMainIsTheDefaultLane(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.equal("lane", a.Lane, "main")
	r.send("b", on("main"))
	a.take("b")
}

func TestSessionsTakeSlotsInTheOrderTheyBecameReady(t *testing.T) {
	r := newRig(t, oneShard, limited("main", 1))
	r.sendAll([]string{"a", "b", "c"}, as(modes.Followup))
	r.sendApart([]string{"z", "y", "x"})
	r.send("z2", in("z"), as(modes.Followup))
	r.work()
	r.drain("a", "z", "y", "x", "b", "z2", "c")
}

func TestADeepBacklogStarvesNoOtherSession(t *testing.T) {
	r := newRig(t, limited("main", 1))
	r.sendAll(numbered("m", 20), as(modes.Followup))
	r.work()
	current := r.next("m0")
	r.sendApart([]string{"x", "y", "z"})
	for turns := 0; r.lane("main").Ready > 1 || current.Session == chat; turns++ {
		r.expect(turns < 10, "the backlog keeps the slot")
		current.finish()
		current = r.any()
	}
}

func TestOneTenantsFloodDoesNotStarveAnother(t *testing.T) {
	flood := 60
	if testredis.Real() {
		flood = 20_000
	}
	r := newRig(t, limited("main", 1))
	r.flood(numbered("s", flood), tenant("big"))
	r.work()
	current := r.any()
	r.send("a", tenant("small"))
	for slots := 0; current.Session != chat; slots++ {
		r.expect(slots < 3*max(1, testShards), "still waiting after %d free slots", slots)
		current.finish()
		current = r.any()
	}
}

func TestTenantsTakeTurnsHoweverLateTheyCome(t *testing.T) {
	r := newRig(t, oneShard, limited("main", 1))
	r.sendApart(numbered("early", 12), tenant("early"))
	r.work()
	for _, id := range numbered("early", 5) {
		r.next(id).finish()
	}
	current := r.next("early5")
	r.sendApart(numbered("late", 6), tenant("late"))
	lead := 0
	for range 10 {
		current.finish()
		current = r.any()
		lead += map[string]int{"late": 1, "early": -1}[current.Messages[0].Tenant]
		r.expect(-2 <= lead && lead <= 2, "the late tenant leads by %d turns", lead)
	}
}

func TestAFullLaneDelaysNoOtherLaneOfTheSameWorker(t *testing.T) {
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.Concurrency = 1 })
	r.start("a")
	r.sendApart(numbered("m", 5))
	r.start("job", in("job"), on("cron")).finish()
	r.are(redisq.Waiting, numbered("m", 5)...)
}

func TestWithinASessionOrderComesBeforeAFreeLane(t *testing.T) {
	r := newRig(t)
	r.pause("main")
	r.work()
	r.send("a")
	r.send("b", on("free"))
	r.stillWaiting("a", "b")
	r.resume("main")
	r.drain("a", "b")
}

func TestAWorkerServesOnlyItsLanes(t *testing.T) {
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.Lanes = []string{"probe", "cron"} })
	r.send("job", on("cron"))
	r.send("a")
	r.next("job").finish()
	r.stillWaiting("a")
	r.work()
	r.drain("a")
}

// enter runs WithLane aside. The slot is held from entered until leave.
func (t *turn) enter(lane string) (entered <-chan struct{}, leave func() error) {
	inside, release, left := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		left <- t.WithLane(t.ctx, lane, func(context.Context) error {
			close(inside)
			select {
			case <-release:
			case <-t.r.ctx.Done():
			}
			return nil
		})
	}()
	return inside, func() error {
		close(release)
		return receive(t.r, "WithLane to return", left)
	}
}

func TestACronJobKeepsItsSlotWhileItsAgentRunsNested(t *testing.T) {
	r := newRig(t)
	job := r.busy(on("cron"))
	r.send("b", in("other"), on("cron"))
	r.fails(job.WithLane(job.ctx, "cron-nested", func(context.Context) error {
		r.equal("slots", []int{r.lane("cron").Active, r.lane("cron-nested").Active}, []int{1, 1})
		r.stillWaiting("b")
		return errTool
	}), errTool)
	r.until("the nested slot is free", func() bool { return r.lane("cron-nested").Active == 0 })
	job.finish()
	r.drain("b")
}

func TestAskingForALaneAlreadyHeldDoesNotDeadlock(t *testing.T) {
	r := newRig(t)
	job := r.busy(on("cron"))
	ctx, cancel := context.WithTimeout(job.ctx, patience)
	defer cancel()
	r.fails(job.WithLane(ctx, "nested", func(ctx context.Context) error {
		return job.WithLane(ctx, "cron", func(ctx context.Context) error {
			return job.WithLane(ctx, "nested", func(context.Context) error { return errTool })
		})
	}), errTool)
	r.equal("cron slots", r.lane("cron").Active, 1)
}

func TestAFurtherSlotCountsTowardItsLanesLimit(t *testing.T) {
	r := newRig(t)
	a, b := r.busy(), r.start("b", in("b"))
	aEntered, aLeave := a.enter("nested")
	receive(r, "a to enter", aEntered)
	bEntered, bLeave := b.enter("nested")
	r.until("b says that it awaits a slot", func() bool { return r.session("b").Run.Activity == redisq.ActivitySlot })
	select {
	case <-bEntered:
		t.Fatal("two runs share the only slot")
	default:
	}
	r.ok(aLeave())
	receive(r, "b to enter", bEntered)
	r.send("c", in("c"), on("nested"))
	r.stillWaiting("c")
	r.ok(bLeave())
	r.next("c")
}

func TestAnAbortEndsTheWaitForAFurtherSlot(t *testing.T) {
	r := newRig(t)
	a, holder := r.busy(), r.start("holder", in("holder"), on("nested"))
	_, leave := a.enter("nested")
	r.abort("a")
	r.expect(leave() != nil, "WithLane succeeded without a slot")
	a.stops(redisq.ErrAborted)
	holder.finish()
	r.start("b", on("nested"))
}

func TestAFencedRunLosesItsFurtherSlot(t *testing.T) {
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.AbortGrace = time.Millisecond })
	entered, _ := r.start("a").enter("nested")
	receive(r, "a to enter", entered)
	r.send("b", in("b"), on("nested"))
	r.abort("a")
	r.next("b")
}

func TestALimitChangesWhileTheLaneRunsAndLoweringItStopsNoRun(t *testing.T) {
	r := newRig(t, limited("main", 1))
	a := r.busy()
	r.send("b", in("b"))
	r.updateLane("main", redisq.LaneUpdate{Limit: new(2)})
	b := r.next("b")
	r.updateLane("main", redisq.LaneUpdate{Limit: new(1)})
	r.send("c", as(modes.Followup))
	a.goesOn()
	b.goesOn()
	a.finish()
	r.stillWaiting("c")
	b.finish()
	r.drain("c")
}

func TestAPausedLaneStartsNothingAndStopsNothing(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	r.pause("main")
	r.send("steer")
	a.take("steer")
	r.send("b", as(modes.Followup))
	a.finish()
	r.stillWaiting("b")
	r.resume("main")
	r.drain("b")
}

func TestAnOperatorsChangeOutlastsRestartsUntilReset(t *testing.T) {
	r := newRig(t, limited("main", 2))
	r.updateLane("main", redisq.LaneUpdate{Limit: new(7), Paused: new(true)})
	lane := r.elsewhere(limited("main", 3)).lane("main")
	r.equal("lane", []any{lane.Limit, lane.ConfiguredLimit, lane.Paused}, []any{7, 3, true})
	r.updateLane("main", redisq.LaneUpdate{Reset: true})
	lane = r.lane("main")
	r.equal("lane after a reset", []any{lane.Limit, lane.Paused}, []any{3, false})
}

func TestTheLastConfigSetsTheLimitsAndNoConfigChangesNothing(t *testing.T) {
	r := newRig(t, limited("main", 2))
	r.elsewhere(func(c *redisq.Config) { c.Lanes = nil })
	r.equal("limit", r.lane("main").Limit, 2)
	r.elsewhere(limited("gpu", 5))
	r.equal("limits", []int{r.lane("main").Limit, r.lane("gpu").Limit}, []int{4, 5})
}

func TestARateBoundsStartsPerPeriod(t *testing.T) {
	rated := func(starts int, per time.Duration) func(*redisq.Config) {
		return func(c *redisq.Config) {
			c.Lanes = map[string]redisq.LaneConfig{"main": {Limit: 9, Rate: redisq.Rate{Starts: starts, Per: per}}}
		}
	}
	t.Run("holds back", func(t *testing.T) {
		r := newRig(t, rated(2, forever))
		r.work()
		r.busy().finish()
		r.start("b", in("b")).finish()
		r.send("c", in("c"))
		r.stillWaiting("c")
	})
	t.Run("lets go", func(t *testing.T) {
		const period = 100 * time.Millisecond
		r := newRig(t, rated(1, period))
		r.sendAll([]string{"a", "b", "c"}, as(modes.Followup))
		before := time.Now()
		r.work()
		r.drain("a", "b", "c")
		r.expect(time.Since(before) >= 2*period-time.Millisecond, "three starts in %v", time.Since(before))
	})
}

func TestAHoldKeepsTheWholeLaneBackForThatLong(t *testing.T) {
	const hold = 150 * time.Millisecond
	r := newRig(t)
	a := r.busy()
	before := time.Now()
	r.ok(a.HoldLane(r.ctx, hold))
	r.start("b", in("b"))
	r.expect(time.Since(before) >= hold-time.Millisecond, "held for only %v", time.Since(before))

	r.ok(a.HoldLane(r.ctx, forever))
	r.ok(a.HoldLane(r.ctx, time.Millisecond))
	r.send("c", in("c"))
	r.stillWaiting("c")
	r.expect(r.lane("main").HeldFor > forever/2, "a shorter hold replaced a longer one")
	a.goesOn()
}

// logLines is a log that a test can wait on.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestARunThatWaitedOverTwoSecondsSaysSo(t *testing.T) {
	lines := make(logLines, 100)
	r := newRig(t, func(c *redisq.Config) { c.Logger = slog.New(slog.NewTextHandler(lines, nil)) })
	r.sendAll([]string{"a", "b"}, on("slow"))
	time.Sleep(2050 * time.Millisecond)
	r.work()
	a := r.next("a")
	started := r.events(chat, redisq.EventStarted)[0]
	r.expect(a.Waited > 2*time.Second && started.Waited == a.Waited, "waited %v, event says %v", a.Waited, started.Waited)
	line := ""
	for !strings.Contains(line, "queued for") {
		line = receive(r, "the notice", lines)
	}
	r.mentions(line, fmt.Sprintf("queued for %dms", a.Waited.Milliseconds()), "lane=slow", "depth=")
}

func TestRepairingASessionThatLostItsPlaceStrandsNoOther(t *testing.T) {
	r := newRig(t, oneShard, limited("main", 1))
	r.send("lost", in("lost"))
	r.ok(r.rdb.LPop(r.ctx, r.rdb.Keys(r.ctx, "*:ready:main/").Val()[0]).Err())
	r.work(func(c *redisq.WorkerConfig) { c.Lease = 5 * time.Second })
	r.until("the queue is found empty", func() bool { return r.lane("main").Ready == 0 })
	r.pause("main")
	r.send("other", in("other"))
	_, err := r.Repair(r.ctx, "lost")
	r.ok(err)
	r.resume("main")
	r.next("lost").finish()
	r.next("other")
}
