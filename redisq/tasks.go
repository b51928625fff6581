package redisq

import (
	"context"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/store"
)

// A Task is background work: a run's child, or a message on the subagent, cron, cron-nested or nested lane.
type Task struct {
	Status
	Lane string
	// ParentSession and ParentRunID are set for a child.
	ParentSession, ParentRunID string
}

// A TaskFilter narrows a list of tasks. Unset fields let all through.
type TaskFilter struct {
	State State
	Lane  string
	// Parent is the parent's session or run id.
	Parent string
}

func (m *Message) isTask() bool {
	return m.parent != nil || m.Lane == LaneSubagent || m.Lane == LaneCron || m.Lane == LaneCronNested || m.Lane == LaneNested
}

func (f TaskFilter) passes(r *schema.Record) bool {
	task := r.GetTask()
	return task != nil && matches(f.State, State(r.State)) && matches(f.Lane, task.Lane) &&
		(matches(f.Parent, task.ParentSession) || f.Parent == task.ParentRun)
}

// Tasks lists background tasks for as long as their states are kept, newest first within a shard.
func (q *Queue) Tasks(ctx context.Context, filter TaskFilter, req PageRequest) (Page[Task], error) {
	return listing[Task]{
		shards: q.store.Shards, indexes: []store.Index{store.Tasks},
		size: func(t *Task) int { return t.Reply.size() },
		begin: func(_ *store.Shard, ref store.Ref) func() (*Task, error) {
			wait := q.beginLookup(ctx, ref.Session, ref.ID)
			return func() (*Task, error) {
				r, err := wait()
				if !filter.passes(r) {
					return nil, err
				}
				status, err := q.status(ctx, ref.Session, ref.ID, r)
				return &Task{Status: status, Lane: r.Task.Lane, ParentSession: r.Task.ParentSession, ParentRunID: r.Task.ParentRun}, err
			}
		},
	}.page(ctx, req)
}
