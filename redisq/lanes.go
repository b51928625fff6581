package redisq

import (
	"cmp"
	"context"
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
	// OldestWait is how long the turn that is next has been ready.
	OldestWait time.Duration
}

// Lanes describes the built-in lanes and those that are configured, changed or in use, main first.
func (q *Queue) Lanes(ctx context.Context) ([]Lane, error) {
	names, err := q.store.LaneNames(ctx)
	if err != nil {
		return nil, err
	}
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
	l, err := q.store.Lane(ctx, name)
	return Lane{
		Name: name, Limit: l.Limit, ConfiguredLimit: l.Configured.Limit, Active: l.Active, Ready: l.Ready, Depth: l.Depth, Paused: l.Paused,
		Rate: Rate{l.Configured.Starts, durationOf(l.Configured.Per)}, HeldFor: l.HeldFor, OldestWait: l.OldestWait,
	}, err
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
	if limit := update.Limit; limit != nil && (*limit < 1 || *limit > maxLaneLimit) {
		return Lane{}, invalid("limit %d: use 1 to %d, or pause the lane", *limit, maxLaneLimit)
	}
	if changed, err := q.store.UpdateLane(ctx, name, update.Reset, update.Limit, update.Paused); err != nil || !changed {
		return Lane{}, cmp.Or(err, errTooManyLanes)
	}
	return q.Lane(ctx, name)
}
