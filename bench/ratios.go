package main

import (
	"fmt"
	"math"
	"slices"
)

// A comparison sets one figure of one laneq result against another queue's.
type comparison struct {
	key     string // in results.json
	measure string
	subject string // the name of the result
	figure  string
	goals   goals
}

// A ratio is a row of the table of ratios to the peers.
type ratio struct {
	measure, peer string
	value         float64
}

// compareToPeers records laneq's advantage over the peer that is best in the figure, if both were run.
func (r *report) compareToPeers(results []result, c comparison) {
	subject, ran := mediansOf(results, c.subject)
	if !ran {
		return
	}
	least := ratio{measure: c.measure + ", " + c.figure, value: math.Inf(1)}
	for _, peer := range results {
		advantage := peer.Median[c.figure] / subject[c.figure]
		if c.figure == perSecond {
			advantage = 1 / advantage
		}
		if peer.Peer && advantage < least.value {
			least.value, least.peer = advantage, peer.Name
		}
	}
	if least.peer != "" {
		r.Ratios[c.key] = least.value
		r.peerRatios = append(r.peerRatios, least)
		r.addTargets(fmt.Sprintf("%s: advantage over the best peer (%s)", least.measure, least.peer), least.value, c.goals)
	}
}

// compareToBaseline records laneq's figure over the baseline's, if both were run.
func (r *report) compareToBaseline(results []result, c comparison) {
	if quotients, ran := r.overBaseline(results, c.subject); ran {
		r.BaselineRatios[c.key] = quotients[c.figure]
		r.addTargets(fmt.Sprintf("%s, %s: over %s's", c.measure, c.figure, r.Baseline), quotients[c.figure], c.goals)
	}
}

// addQuotients adds a table of every figure over the baseline's, for the rows that have one.
func (r *report) addQuotients(title string, results []result, columns []string) {
	var rows []result
	for _, row := range results {
		if quotients, ran := r.overBaseline(results, row.Name); ran {
			rows = append(rows, result{Name: row.Name, Median: quotients})
		}
	}
	if len(rows) > 0 {
		isSize := func(column string) bool { return column == messagesTimed || column == secondsTimed }
		r.addTable(fmt.Sprintf("%s (over %s's figures)", title, r.Baseline), rows, slices.DeleteFunc(slices.Clone(columns), isSize)...)
	}
}

func (r *report) overBaseline(results []result, name string) (quotients figures, ran bool) {
	now, _ := mediansOf(results, name)
	then, ran := mediansOf(results, atCommit(name, r.Baseline))
	quotients = figures{}
	for figure, value := range then {
		quotients[figure] = now[figure] / value
	}
	return quotients, ran
}

func mediansOf(results []result, name string) (_ figures, ran bool) {
	for _, r := range results {
		if r.Name == name {
			return r.Median, true
		}
	}
	return nil, false
}
