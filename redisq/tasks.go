package redisq

import (
	"context"
	"strings"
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

// taskToken is "LANE,PARENT_SESSION,PARENT_RUN" for a task, and empty for any other message.
func (m *Message) taskToken() string {
	background := m.Lane == LaneSubagent || m.Lane == LaneCron || m.Lane == LaneCronNested || m.Lane == LaneNested
	if !background && m.lineage.parentRun == "" {
		return ""
	}
	return escapeList([]string{m.Lane, m.lineage.parentSession, m.lineage.parentRun})
}

func decodeTask(token string) (lane, parentSession, parentRun string) {
	t := tokens(token)
	return unescape(t.upTo(",")), unescape(t.upTo(",")), unescape(t.upTo(","))
}

// Tasks lists background tasks for as long as their states are kept, newest first within a shard.
func (q *Queue) Tasks(ctx context.Context, filter TaskFilter, req PageRequest) (Page[Task], error) {
	return listing[Task]{
		shards: q.shards, sources: []source{members("tasks", true)},
		read: func(name string) *op {
			session, id, _ := strings.Cut(name, " ")
			return lookupOp(unescape(session), unescape(id))
		},
		decode: func(_ *shard, name string, a answer) (Task, bool) {
			t := tokens(name)
			r, err := decodeRecord(t.text(), t.text(), a)
			task := Task{Status: r.Status}
			task.Lane, task.ParentSession, task.ParentRunID = decodeTask(r.task)
			return task, err == nil && matches(filter.State, task.State) && matches(filter.Lane, task.Lane) &&
				(matches(filter.Parent, task.ParentSession) || filter.Parent == task.ParentRunID)
		},
	}.page(ctx, req)
}
