//go:build chaos

package chaos

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/testredis"
)

var (
	seed        = flag.Uint64("seed", 1, "decides the messages and the faults, though not how they interleave")
	minMessages = flag.Int64("messages", 5000, "the least number of messages on each topology")
	minFaults   = flag.Int("faults", 10, "the number of faults on each topology")
)

func TestPromisesHoldUnderFaults(t *testing.T) {
	setup := testredis.Setup{AppendOnly: true, DownAfter: 2 * time.Second}
	replicated := setup
	replicated.Replicas = true
	for _, c := range []struct {
		name   string
		start  func(testing.TB, testredis.Setup) *testredis.Topology
		setup  testredis.Setup
		faults []fault
	}{
		{"single", testredis.Single, setup, []fault{restart}},
		{"sentinel", testredis.Sentinel, replicated, []fault{failover}},
		{"cluster", testredis.Cluster, replicated, []fault{failover, migration}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFleet(t, c.start(t, c.setup))
			f.addProxies()
			evidence := f.run(*minMessages, *minFaults, slices.Concat(faultsAnywhere, c.faults))
			wantNoViolations(t, evidence)
			wantAFairTrial(t, evidence)
		})
	}
}

func TestCheckerCatchesABrokenQueue(t *testing.T) {
	for name, c := range map[string]struct {
		sabotage []string
		want     Kind
	}{
		"no fence": {[]string{
			// A worker that has lost a session is never told, so its own check passes, and so do its commits,
			"sub(head, 1, FRONT) ~= expected",
			"(sub(head, 1, FRONT) ~= expected and (call.kind ~= 'work' or expected == '?' or sub(head, 5, 16) == call.caller))",
			"== 'work'", "== 'none'", // with or without a lease.
		}, TwoHolders},
		"no dedupe": {[]string{
			"'HSETNX', records, id, record .. stamp) == 1", "'HSET', records, id, record .. stamp)",
		}, NotDeduped},
	} {
		t.Run(name, func(t *testing.T) {
			// Whether two attempts meet is a matter of chance.
			for range 5 {
				f := newFleet(t, testredis.Single(t, testredis.Setup{}))
				f.link.Sabotage = c.sabotage
				if found := Check(f.run(0, 4, []fault{earlyExpiry}))[c.want]; found != nil {
					t.Logf("caught %q %d times, such as %s", c.want, len(found), found[0])
					return
				}
			}
			t.Errorf("the checker found no case of %q: does the Lua still have the text of %q?", c.want, c.sabotage)
		})
	}
}

func wantNoViolations(t *testing.T, evidence Evidence) {
	for kind, cases := range Check(evidence) {
		t.Errorf("%s: %d times with -seed=%d, such as:", kind, len(cases), *seed)
		for _, c := range cases[:min(len(cases), 5)] {
			t.Log(c)
		}
	}
}

// wantAFairTrial fails a run that kept its promises only because nothing tried them.
func wantAFairTrial(t *testing.T, e Evidence) {
	for what, seen := range map[string]bool{
		"full lane":        peaks(e.holders())["narrow"] == limits["narrow"],
		"repeated attempt": slices.ContainsFunc(e.Attempts, func(a Attempt) bool { return a.Number > 1 }),
		"merged turn":      slices.ContainsFunc(e.Attempts, func(a Attempt) bool { return len(a.Saw) > 1 }),
		"abort":            slices.ContainsFunc(e.Messages, func(m Message) bool { return m.Aborted }),
		"summary":          slices.ContainsFunc(e.Messages, func(m Message) bool { return m.Summarized }),
	} {
		if !seen {
			t.Errorf("the load led to no %s", what)
		}
	}
}
