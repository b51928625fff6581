package redisq

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// Phase is what a session is doing.
type Phase string

// The phases of a session.
const (
	PhaseIdle     Phase = "idle"     // nothing is unfinished
	PhaseDebounce Phase = "debounce" // the next turn waits for quiet
	PhaseRetry    Phase = "retry"    // the run waits for its next attempt
	PhaseReady    Phase = "ready"    // the next turn or attempt lacks only a slot or a worker
	PhaseRunning  Phase = "running"  // a worker has the session's lock
)

// A description has at most so many waiting messages, and stops after so many bytes of them.
const (
	maxListedWaiting = 200
	maxListedBytes   = 4 << 20
)

// Session describes a session at one moment. Its times are from Redis's clock.
type Session struct {
	Key   string
	Phase Phase
	// Lane and Tenant are those of the run or the next turn. Failing that, Tenant is the last that a message named.
	Lane, Tenant string
	// Due is when a debounce or a backoff ends, and Since when any other phase began.
	Due, Since       time.Time
	LastMessage, Now time.Time
	// Run is the turn that has started and is not final, or nil.
	Run          *RunInfo
	WaitingCount int
	// Waiting has the first 200 waiting messages, in the order in which they would run. Listings leave it out.
	Waiting []Pending
	// Settings are what a message without its own would get, and Override the part that /queue stored.
	Settings, Override modes.Settings
	// Cursor is the end of the event log: reading from it gives what happens next.
	Cursor string
}

// Pending is a waiting message.
type Pending struct {
	Status
	Message Message
}

// RunInfo describes a run.
type RunInfo struct {
	ID      string
	Attempt int
	// Active is false between attempts.
	Active      bool
	Fence       int64
	Worker      string
	Lane, Owner string
	// MessageIDs has the turn's messages and the taken steers. Listings leave it out.
	MessageIDs []string
	// Started is when the first attempt began, and Progress the last sign of life from this one.
	Started, Progress time.Time
	Activity          Activity
	AcceptsSteering   bool
	// Stopping is the reason, once the run has been told to stop.
	Stopping string
	// Diagnostic is the class of a watchdog's last finding on this attempt.
	Diagnostic string
}

// Session describes a session. One that the queue does not know is idle.
func (q *Queue) Session(ctx context.Context, key string) (Session, error) {
	if err := checkRequired("session", key); err != nil {
		return Session{}, err
	}
	return q.store.ShardOf(key).Reads.Step(ctx, key, nil, func(s *session.Session) Session {
		described, channel := q.describe(key, s), ""
		for _, e := range s.Upcoming(maxListedWaiting, maxListedBytes) {
			described.Waiting = append(described.Waiting, Pending{Message: messageOf(key, e.Message), Status: Status{
				Session: key, ID: e.Id, State: Waiting, Mode: modes.Mode(e.Mode), Accepted: timeOf(e.At),
				Cursor: formatCursor(session.Cursor{At: e.At, Chunk: e.Chunk, Seq: e.Seq}), Summarized: slices.Contains(s.Folded, e.Seq),
			}})
		}
		if s.Run != nil {
			described.Run.MessageIDs, channel = s.RunIDs(), s.Run.Lead.Route.GetChannel()
		} else if len(described.Waiting) > 0 {
			channel = described.Waiting[0].Message.Route.Channel
		}
		described.Settings = described.Override.Or(q.config.Policy.For(channel))
		return described
	})
}

// describe gives what a listing shows, which needs none of the session's messages.
func (q *Queue) describe(key string, s *session.Session) Session {
	described := Session{
		Key: key, Phase: cmp.Or(Phase(s.Phase), PhaseIdle), Lane: s.Lane, Tenant: cmp.Or(s.Tenant, s.LastTenant),
		Due: timeOf(s.Due), LastMessage: timeOf(s.Accepted), Now: timeOf(s.Clock), WaitingCount: s.WaitingCount(),
		Override: s.OverrideSettings(), Cursor: formatCursor(s.End()),
	}
	if s.Due == 0 {
		described.Since = timeOf(s.Since)
	}
	described.Settings = described.Override.Or(q.config.Policy.For(""))
	if run := s.Run; run != nil {
		described.Run = &RunInfo{
			ID: q.runID(key, run.Id), Attempt: int(run.Attempt), Active: s.Phase == session.Running, Fence: run.Fence,
			Worker: run.Holder, Lane: s.Lane, Owner: run.Lead.Owner, Started: timeOf(run.Started), Progress: timeOf(s.Progress()),
			Activity: Activity(run.Activity), AcceptsSteering: s.AcceptsSteering(), Stopping: run.Stop, Diagnostic: run.Finding.GetClass(),
		}
	}
	return described
}

// A SessionFilter narrows a list of sessions. Unset fields let all through.
type SessionFilter struct {
	Phase Phase
	// Busy keeps the sessions that are not idle: running ones first, then ready ones in their order.
	Busy         bool
	Lane, Tenant string
	// Prefix is how the key starts.
	Prefix string
}

func (f SessionFilter) indexes() ([]store.Index, error) {
	switch f.Phase {
	case PhaseRunning:
		return []store.Index{store.Locked}, nil
	case PhaseReady:
		return []store.Index{store.Ready}, nil
	case PhaseDebounce:
		return []store.Index{store.Timed, store.Ready}, nil // an arrival that restarts the wait leaves the session in its queue
	case PhaseRetry:
		return []store.Index{store.Timed}, nil
	case "", PhaseIdle:
		if f.Busy {
			return []store.Index{store.Locked, store.Ready, store.Timed}, nil
		}
		return []store.Index{store.Sessions(f.Prefix)}, nil
	}
	return nil, invalid("phase %.40q: use idle, debounce, retry, ready or running", f.Phase)
}

func (f SessionFilter) passes(s Session) bool {
	return matches(f.Phase, s.Phase) && matches(f.Lane, s.Lane) && matches(f.Tenant, s.Tenant) && (!f.Busy || s.Phase != PhaseIdle)
}

// Sessions lists the sessions of which anything is stored, but for those that were deleted.
func (q *Queue) Sessions(ctx context.Context, filter SessionFilter, req PageRequest) (Page[Session], error) {
	indexes, err := filter.indexes()
	if err != nil {
		return Page[Session]{}, err
	}
	seen := map[string]bool{}
	return listing[Session]{
		shards: q.store.Shards, indexes: indexes,
		begin: func(shard *store.Shard, ref store.Ref) func() (*Session, error) {
			if seen[ref.Session] || !strings.HasPrefix(ref.Session, filter.Prefix) {
				return nil
			}
			seen[ref.Session] = true
			return shard.Reads.Begin(ctx, ref.Session, nil, func(s *session.Session) *Session {
				if described := q.describe(ref.Session, s); !s.Deleted && filter.passes(described) {
					return &described
				}
				return nil
			})
		},
	}.page(ctx, req)
}
