package redisq

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Lane describes a lane across the whole fleet.
type Lane struct {
	Name string
	// Limit is the one in force: an operator's, or else ConfiguredLimit.
	Limit, ConfiguredLimit int
	// Active counts the slots in use.
	Active int
	// Ready counts the turns that lack only a slot or a worker.
	Ready int
	// Depth counts the unfinished messages.
	Depth  int
	Paused bool
	Rate   Rate
	// HeldFor is what is left of a hold; see [Run.HoldLane].
	HeldFor time.Duration
	// OldestWait is how long the turn at the head of the line has been ready.
	OldestWait time.Duration
}

// Lanes describes the built-in lanes and those that are configured or have been used, main first.
func (q *Queue) Lanes(ctx context.Context) ([]Lane, error) {
	answers, err := q.readEveryShard(ctx, "slots.names")
	if err != nil {
		return nil, err
	}
	builtIn := []string{LaneMain, LaneSubagent, LaneCron, LaneCronNested, LaneNested}
	var custom []string
	for _, a := range answers {
		custom = append(custom, unescapeList(string(a.line))...)
	}
	custom = slices.DeleteFunc(custom, func(name string) bool { return slices.Contains(builtIn, name) })
	slices.Sort(custom)
	names := append(builtIn, slices.Compact(custom)...)

	lanes := make([]Lane, len(names))
	var reads errgroup.Group
	for i, name := range names {
		reads.Go(func() (err error) {
			lanes[i], err = q.Lane(ctx, name)
			return err
		})
	}
	return lanes, reads.Wait()
}

// Lane describes one lane. Every name is a lane.
func (q *Queue) Lane(ctx context.Context, name string) (Lane, error) {
	if err := checkRequired("lane", name); err != nil {
		return Lane{}, err
	}
	token := escape(name)
	a := q.shardOf(token).reads.do(ctx, shardOp("slots.describe", token))
	if a.err != nil {
		return Lane{}, a.err
	}
	t := a.line
	lane := Lane{
		Name: name, Limit: t.int(), ConfiguredLimit: t.int(), Active: t.int(), Paused: t.flag(),
		Rate: Rate{t.int(), t.duration()}, HeldFor: t.duration(),
	}
	lines, err := q.readEveryShard(ctx, "read.line", token)
	for _, a := range lines {
		lane.Ready += a.line.int()
		lane.Depth += a.line.int()
		lane.OldestWait = max(lane.OldestWait, a.line.duration())
	}
	return lane, err
}

// A LaneUpdate is an operator's change to a lane. It outlasts restarts.
type LaneUpdate struct {
	// Limit replaces the configured limit. Lowering it stops no run.
	Limit *int
	// Paused keeps new runs from starting.
	Paused *bool
	// Reset first undoes earlier changes and lifts any hold.
	Reset bool
}

// maxLaneLimit keeps a limit within what Lua's JSON writes exactly.
const maxLaneLimit = 1_000_000_000

// UpdateLane changes a lane while the fleet runs.
func (q *Queue) UpdateLane(ctx context.Context, name string, update LaneUpdate) (Lane, error) {
	if err := checkRequired("lane", name); err != nil {
		return Lane{}, err
	}
	var limit, paused string
	if update.Limit != nil {
		if *update.Limit < 1 || *update.Limit > maxLaneLimit {
			return Lane{}, invalid("limit %d: use 1 to %d, or pause the lane", *update.Limit, maxLaneLimit)
		}
		limit = strconv.Itoa(*update.Limit)
	}
	if update.Paused != nil {
		paused = flag(*update.Paused)
	}
	token := escape(name)
	a := q.shardOf(token).controls.do(ctx, shardOp("slots.update", token, flag(update.Reset), limit, paused))
	if a.err != nil {
		return Lane{}, a.err
	}
	if why, refused := strings.CutPrefix(string(a.line), "refused "); refused {
		return Lane{}, q.refusal(why)
	}
	return q.Lane(ctx, name)
}
