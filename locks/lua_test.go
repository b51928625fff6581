package locks_test

import (
	_ "embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/locks"
)

//go:embed testdata/host.lua
var host string

// A shard runs the Lua modules, at a time that the test sets.
type shard struct {
	t       *testing.T
	rdb     redis.UniversalClient
	modules string
	now     int
}

func newShard(t *testing.T) *shard {
	files, names := "local files, require = {}\n", ""
	paths, _ := fs.Glob(locks.Lua, "lua/*.lua")
	for _, p := range paths {
		body, _ := locks.Lua.ReadFile(p)
		name := strings.TrimSuffix(path.Base(p), ".lua")
		files += fmt.Sprintf("function files.%s()\n%s\nend\n", name, body)
		names += fmt.Sprintf("local %s = require('%[1]s')\n", name)
	}
	return &shard{t: t, rdb: testredis.Client(t), modules: files + host + names, now: 1_000_000}
}

// expect has a worker evaluate Lua expressions in one call, and compares their results and the notices.
func (s *shard) expect(worker, expressions, want string) {
	s.t.Helper()
	got, err := s.rdb.Eval(s.t.Context(), s.modules+"return run(function() return "+expressions+" end)", nil, worker, s.now).Text()
	if got != want || err != nil {
		s.t.Fatalf("%s: %s gives %q, %v; want %q", worker, expressions, got, err, want)
	}
}

func (s *shard) expectNoKeys() {
	s.t.Helper()
	s.expect("", "redis.call('KEYS', '*')", "")
}

func TestALeaseLivesByItsDeadlineOrByItsLock(t *testing.T) {
	s := newShard(t)
	s.expect("", "lease.admits('w1', true), lease.admits('w1', false)", "true false")
	s.expect("", "lease.extend('w1', 1000)", "")

	s.now += 999 // it has no lock, as after an eviction
	s.expect("", "lease.admits('w1'), lease.check('w1') or 'alive'", "true alive")

	s.now++ // its heartbeat is late, but its lock was renewed
	s.rdb.Do(t.Context(), "SET", "lease:w1", "w1", "PX", 60_000)
	s.expect("", "lease.admits('w1'), lease.check('w1') or 'alive'", "true alive")
	s.rdb.Del(t.Context(), "lease:w1")
	s.expect("", "lease.admits('w1')", "true") // the check has corrected the deadline

	s.now += 60_000
	s.expect("", "lease.admits('w1'), lease.check('w1')", "false expired")
}

func TestARevokedLeaseStaysRevoked(t *testing.T) {
	s := newShard(t)
	s.expect("", "lease.extend('w1', 1000)", "")
	s.expect("", "lease.revoke('w1')", "")
	s.rdb.Do(t.Context(), "SET", "lease:w1", "w1", "PX", 60_000)
	s.expect("", "lease.admits('w1', true), lease.check('w1')", "false expired")
	s.expect("", "lease.forget('w1')", "")
	s.expect("", "lease.admits('w1', false)", "false")
	s.expectNoKeys()
}

// A trade names the slots that are wanted, freed and unused. It gives those taken and the wait, which is -1 until a notice.
func TestWorkersShareALanesLimit(t *testing.T) {
	s := newShard(t)
	s.expect("w1", "semaphore.trade('main', 3, 0, 0)", "3 0")
	s.expect("w2", "semaphore.trade('main', 3, 0, 0)", "1 -1")
	s.expect("w2", "semaphore.trade('other', 3, 0, 0)", "1 -1")
	s.expect("w1", "semaphore.trade('main', 1, 1, 0)", "1 -1")
	s.expect("w2", "semaphore.trade('main', 0, 3, 0)", "0 0 [room main]")
	s.expect("w2", "semaphore.room('main')", "1 0") // it could free only its own
	s.expect("w2", "semaphore.trade('other', 0, 1, 0)", "0 0 [room other]")
	s.expect("w2", "semaphore.release_all('w1')", "[room main]")
	s.expectNoKeys()
}

func TestRunsThatWaitForASlotComeInOrderAndBeforeNewTurns(t *testing.T) {
	s := newShard(t)
	s.expect("w1", "semaphore.trade('cron', 1, 0, 0)", "1 -1")
	s.expect("w2", "semaphore.ask('cron', 'a'), semaphore.ask('cron', 'b')", "-1 -1")
	s.expect("w3", "semaphore.ask('cron', 'a')", "-1")
	s.expect("w1", "semaphore.trade('cron', 1, 1, 0)", "0 -1 [room cron]")
	s.expect("w2", "semaphore.ask('cron', 'b')", "-1")
	s.expect("w2", "semaphore.withdraw('cron', 'a')", "[room cron]")
	s.expect("w3", "semaphore.ask('cron', 'a')", "-1")
	s.expect("w1", "semaphore.release_all('w2')", "[room cron]")
	s.expect("w3", "semaphore.ask('cron', 'a')", "0")
}

func TestAnOperatorsChangeOutlastsConfigurationUntilItIsReset(t *testing.T) {
	s := newShard(t)
	s.expect("w1", "semaphore.trade('main', 3, 0, 0)", "3 0")
	s.expect("", "semaphore.update('main', '0', '2', '')", "")
	s.expect("", `semaphore.configure('{"main":{"limit":9}}')`, "")
	s.expect("w1", "semaphore.trade('main', 5, 2, 0)", "1 -1")
	s.expect("", "semaphore.update('main', '0', '5', '1')", "")
	s.expect("w1", "semaphore.room('main')", "0 -1")
	s.expect("", "semaphore.update('main', '0', '', '0')", "[room main]")
	s.expect("w1", "semaphore.room('main')", "3 0")
	s.expect("", "semaphore.update('main', '1', '', '')", "[room main]")
	s.expect("w1", "semaphore.room('main')", "7 0")
}

func TestAHoldIsNeverShortened(t *testing.T) {
	s := newShard(t)
	s.expect("w1", "semaphore.hold('main', 500)", "")
	s.expect("w2", "semaphore.hold('main', 100)", "")
	s.now += 499
	s.expect("w1", "semaphore.trade('main', 1, 0, 0)", "0 1")
	s.now++
	s.expect("w1", "semaphore.trade('main', 1, 0, 0)", "1 0")
}

func TestARateBoundsTheStartsInAnyPeriod(t *testing.T) {
	s := newShard(t)
	s.expect("", `semaphore.configure('{"api":{"limit":10,"starts":3,"per":1000}}')`, "[room api]")
	s.expect("w1", "semaphore.trade('api', 2, 0, 0)", "2 0")
	s.now += 600
	s.expect("w1", "semaphore.trade('api', 2, 2, 0)", "1 400")
	s.now += 400
	s.expect("w1", "semaphore.trade('api', 5, 0, 0)", "2 600")

	// Slots that started nothing give their tokens back, from the latest on.
	s.expect("w1", "semaphore.trade('api', 0, 1, 1)", "0 0 [room api]")
	s.expect("w2", "semaphore.trade('api', 5, 0, 0)", "1 600")
}

func TestTheIndexOfLocksFollowsTheLastHolder(t *testing.T) {
	s := newShard(t)
	s.expect("w1", "session_lock.acquire('s', '12r4ticket------rest', '+stamp')", "12c4w1rest+stamp")
	s.expect("w1", "session_lock.after_commit('s', 'w1', true)", "")
	s.expect("", "redis.call('HGETALL', 'locks')", "s w1")

	// One call ends a run and claims its session again.
	s.expect("w1", "session_lock.after_commit('s', 'w1', false) or session_lock.acquire('s', '12r4ticket------rest', '+stamp')", "12c4w1rest+stamp")
	s.expect("", "redis.call('HGETALL', 'locks')", "s w1")
	s.expect("w1", "session_lock.after_commit('s', 'w1', false)", "")
	s.expectNoKeys()
}

func TestAHolderIsSignalledOfOthersCommits(t *testing.T) {
	s := newShard(t)
	s.expect("ingress", "session_lock.after_commit('s', 'w1', true)", "[signal w1 s]")
	s.expect("ingress", "session_lock.signal('w1', 's')", "[signal w1 s]")
	s.expect("w2", "session_lock.take_signals('w2', 10)", "")
	s.expect("w1", "session_lock.take_signals('w1', 10)", "s")
	s.expectNoKeys()

	s.expect("ingress", "session_lock.signal('w1', 's')", "[signal w1 s]")
	s.expect("w2", "session_lock.forget_holder('w1')", "")
	s.expectNoKeys()
}
