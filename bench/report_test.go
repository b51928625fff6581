package main

import (
	"maps"
	"strings"
	"testing"
)

func TestRatiosAreAgainstTheBestPeerOfEachFigure(t *testing.T) {
	results := []result{
		{Name: "fast", Peer: true, Median: figures{perSecond: 100, redisCPU: 80}},
		{Name: "laneq", Median: figures{perSecond: 300, redisCPU: 20}},
		{Name: "frugal", Peer: true, Median: figures{perSecond: 50, redisCPU: 10}},
		{Name: "another laneq", Median: figures{perSecond: 900, redisCPU: 1}},
	}
	r, g := newReport(), goals{floor: atLeast(2), target: atLeast(4)}
	r.compareToPeers(results, comparison{"throughput", "", "laneq", perSecond, g})
	r.compareToPeers(results, comparison{"redis_cpu", "", "laneq", redisCPU, g})
	r.compareToPeers(results[1:2], comparison{"alone", "", "laneq", perSecond, g})
	if !maps.Equal(r.Ratios, map[string]float64{"throughput": 3, "redis_cpu": 0.5}) {
		t.Errorf("ratios: %v", r.Ratios)
	}
	if !r.Targets[0].Floor.Met || r.Targets[0].Target.Met || r.Targets[1].Floor.Met {
		t.Errorf("targets: %+v", r.Targets)
	}
}

func TestBaselineRatiosAreOverTheSameRow(t *testing.T) {
	results := []result{
		{Name: "one", Median: figures{perSecond: 300, redisCPU: 20}},
		{Name: "other", Median: figures{perSecond: 1, redisCPU: 1}},
		{Name: atCommit("one", "abc"), Median: figures{perSecond: 100, redisCPU: 80}},
	}
	r := newReport()
	r.Baseline = "abc"
	r.compareToBaseline(results, comparison{"rate", "", "one", perSecond, goals{}})
	r.compareToBaseline(results, comparison{"cpu", "", "one", redisCPU, goals{floor: atMost(0.6)}})
	r.compareToBaseline(results, comparison{"alone", "", "other", perSecond, goals{}})
	if !maps.Equal(r.BaselineRatios, map[string]float64{"rate": 3, "cpu": 0.25}) {
		t.Errorf("ratios: %v", r.BaselineRatios)
	}
	var figures, targets strings.Builder
	r.writeFigures(&figures)
	r.writeTargets(&targets)
	if goal := "at most 0.6: met"; strings.Contains(figures.String(), goal) || !strings.Contains(targets.String(), goal) {
		t.Errorf("the goal belongs only with the targets:\n%s\n%s", &figures, &targets)
	}
}
