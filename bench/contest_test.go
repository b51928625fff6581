package main

import (
	"slices"
	"testing"
)

func TestTheBaselineJoinsComparedRowsOrAllNamedOnes(t *testing.T) {
	b := &bench{tree: &build{}, baseline: &build{commit: "abc"}}
	b.contenders = []contender{allContenders["laneq-defaults"], allContenders["laneq"], allContenders["asynq"]}
	spread := contest{workload: "spread", toBaseline: []comparison{{subject: defaultsName}}}
	for named, want := range map[bool][]string{false: {atCommit(defaultsName, "abc")}, true: {atCommit(defaultsName, "abc"), atCommit(followupName, "abc")}} {
		b.contendersNamed = named
		var got []string
		for _, c := range b.entrants(spread) {
			if c.build == b.baseline {
				got = append(got, c.name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("named %v: the baseline runs %q, want %q", named, got, want)
		}
	}
}

func TestSettingsToTryOutrankTheWorkloads(t *testing.T) {
	c, err := parseContender("groupmq:batch=8")
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{contenders: []contender{c}}
	if got := b.entrants(contest{workload: "pickup"})[0].settings; got["batch"] != 8 || got["loops"] != 1 {
		t.Errorf("settings: %v", got)
	}
}
