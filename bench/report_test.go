package main

import "testing"

func TestRatiosAreAgainstTheBestPeerOfEachFigure(t *testing.T) {
	results := []result{
		{Name: "fast", Peer: true, Median: figures{perSecond: 100, redisCPU: 80}},
		{Name: "laneq", Median: figures{perSecond: 300, redisCPU: 20}},
		{Name: "frugal", Peer: true, Median: figures{perSecond: 50, redisCPU: 10}},
		{Name: "another laneq", Median: figures{perSecond: 900, redisCPU: 1}},
	}
	r := report{Ratios: map[string]float64{}}
	r.compare(results, comparison{"throughput", "", "laneq", perSecond, atLeast(2.5)})
	r.compare(results, comparison{"redis_cpu", "", "laneq", redisCPU, atLeast(2.5)})
	r.compare(results[1:2], comparison{"alone", "", "laneq", perSecond, atLeast(2.5)})
	if len(r.Ratios) != 2 || r.Ratios["throughput"] != 3 || r.Ratios["redis_cpu"] != 0.5 {
		t.Errorf("ratios: %v", r.Ratios)
	}
	if !r.Targets[0].Met || r.Targets[1].Met {
		t.Errorf("targets: %+v", r.Targets)
	}
}
