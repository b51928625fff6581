package redisq

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/modes"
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

const maxListedWaiting = 200

// Session describes a session at one moment. Its times are from Redis's clock.
type Session struct {
	Key   string
	Phase Phase
	// Lane and Tenant are those of the run or the next turn.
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
	o := sessionOp("read.session_in_full", escape(key), strconv.Itoa(maxListedWaiting))
	a := q.shardOf(o.session).reads.do(ctx, o)
	if a.err != nil {
		return Session{}, a.err
	}
	s := q.decodeSession(key, &a.line)
	runIDs, runRoute := string(a.line.section()), string(a.line.section())
	folded, entries := splitList(string(a.line.section())), splitList(string(a.line.section()))
	for i, m := range decodeMessages(key, a.attached) {
		s.Waiting = append(s.Waiting, Pending{Message: m, Status: Status{
			Session: key, ID: m.ID, State: Waiting, Mode: m.Queue.Mode, Cursor: entries[i],
			Accepted: timeOf(entries[i]), Summarized: slices.Contains(folded, entries[i]),
		}})
	}
	var channel string
	if s.Run != nil {
		s.Run.MessageIDs, channel = unescapeList(runIDs), decodeRoute(runRoute).Channel
	} else if len(s.Waiting) > 0 {
		channel = s.Waiting[0].Message.Route.Channel
	}
	s.Settings = s.Override.Or(q.config.Policy.For(channel))
	return s, nil
}

// decodeSession reads the answer of read.session.
func (q *Queue) decodeSession(key string, line *tokens) Session {
	state, override, run := line.section(), line.section(), line.section()
	s := Session{Key: key, Phase: Phase(state.next()), Since: state.time(), Lane: state.text(), Tenant: state.text()}
	worker := state.next()
	s.LastMessage, s.Now, s.WaitingCount, s.Cursor = state.time(), state.time(), state.int(), state.next()
	s.Override = override.settings()
	s.Settings = s.Override.Or(q.config.Policy.For(""))
	if run != "" {
		s.Run = &RunInfo{
			Active: s.Phase == PhaseRunning, Worker: worker, Lane: s.Lane,
			ID: run.next(), Attempt: run.int(), Fence: run.int64(), Owner: run.text(), Started: run.time(), Progress: run.time(),
			Activity: Activity(run.text()), AcceptsSteering: run.flag(), Stopping: run.next(), Diagnostic: run.text(),
		}
	}
	switch s.Phase {
	case "reserved":
		s.Phase = PhaseRunning
	case PhaseDebounce, PhaseRetry:
		s.Due, s.Since = s.Since, time.Time{}
	}
	return s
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

func (f SessionFilter) sources() ([]source, error) {
	running, ready, delayed := hashFields("locks", ""), members("ready", false), members("timers", false)
	switch f.Phase {
	case PhaseRunning:
		return []source{running}, nil
	case PhaseReady:
		return []source{ready}, nil
	case PhaseDebounce, PhaseRetry:
		return []source{delayed}, nil
	case "", PhaseIdle:
		if f.Busy {
			return []source{running, ready, delayed}, nil
		}
		return []source{hashFields("sessions", escape(f.Prefix)+"*")}, nil
	}
	return nil, invalid("phase %.40q: use idle, debounce, retry, ready or running", f.Phase)
}

// Sessions lists the sessions of which anything is stored.
func (q *Queue) Sessions(ctx context.Context, filter SessionFilter, req PageRequest) (Page[Session], error) {
	sources, err := filter.sources()
	if err != nil {
		return Page[Session]{}, err
	}
	seen := map[string]bool{}
	return listing[Session]{
		shards: q.shards, sources: sources, small: true,
		read: func(token string) *op {
			// No token starts with #, but the padding of lua/ops/setup.lua does.
			if seen[token] || strings.HasPrefix(token, "#") || !strings.HasPrefix(unescape(token), filter.Prefix) {
				return nil
			}
			seen[token] = true
			return shardOp("read.session", token)
		},
		decode: func(_ *shard, token string, a answer) (Session, bool) {
			s := q.decodeSession(unescape(token), &a.line)
			return s, matches(filter.Phase, s.Phase) && matches(filter.Lane, s.Lane) && matches(filter.Tenant, s.Tenant) &&
				(!filter.Busy || s.Phase != PhaseIdle)
		},
	}.page(ctx, req)
}
