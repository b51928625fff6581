// Package simulation drives the store from one goroutine and on a clock of its own, so that a test
// or a seed decides when each call is formed, when Redis runs it, and when and whether it is answered.
package simulation

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/testredis"
)

const (
	epoch = 1_800_000_000 * time.Second
	// callTime is how long Redis takes for a call.
	callTime = 100 * time.Microsecond
)

// A server is a Redis whose scripts take their time from the test, and hand it their notices instead of publishing them.
type server struct {
	redis.UniversalClient
	info *redis.InfoCmd

	now     time.Duration // since 1970
	calls   int
	notices []string
	// resends has each call run twice, as go-redis does when it loses a reply.
	resends bool
}

// newServer starts a server on which the Lua also has the given replacements.
func newServer(t testing.TB, oldNew ...string) *server {
	rdb := testredis.Client(t)
	rdb.AddHook(testredis.RewriteScripts(append(oldNew,
		"redis.call('TIME')", "{ argv[#argv - 1], argv[#argv] }",
		"redis.pcall('PUBLISH', argv[10], ", "(function(notice) reply[#reply + 1] = { notice } end)(",
	)...))
	return &server{UniversalClient: rdb, info: rdb.InfoMap(t.Context())}
}

func (s *server) reset(ctx context.Context) error {
	s.now, s.calls, s.notices, s.resends = epoch, 0, nil, false
	return s.FlushDB(ctx).Err()
}

// InfoMap saves each of a run's many processes a call.
func (s *server) InfoMap(context.Context, ...string) *redis.InfoCmd { return s.info }

// Do runs the store's script.
func (s *server) Do(ctx context.Context, words ...any) *redis.Cmd {
	if s.resends {
		s.run(ctx, words)
	}
	return s.run(ctx, words)
}

func (s *server) run(ctx context.Context, words []any) *redis.Cmd {
	now := s.now + callTime
	cmd := s.UniversalClient.Do(ctx, append(slices.Clip(words), int64(now/time.Second), (now%time.Second).Microseconds())...)
	reply, err := cmd.Slice()
	if err != nil {
		return cmd // also the first try of a server that lacks the script, which must not count
	}
	s.now, s.calls = now, s.calls+1
	if reply[1] != now.Microseconds() {
		cmd.SetErr(errors.Join(redis.ErrClosed, errors.New("the script does not use the simulation's clock")))
	}
	if notice, ok := reply[len(reply)-1].([]any); ok {
		s.notices = append(s.notices, notice[0].(string))
		cmd.SetVal(reply[:len(reply)-1])
	}
	return cmd
}
