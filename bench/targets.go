package main

import "io"

// goals are what the project asks of a figure: a floor must hold, and a target is the aim. Either may be absent.
type goals struct{ floor, target *bound }

type bound struct {
	words string
	met   func(float64) bool
}

func atLeast(n float64) *bound {
	return &bound{"at least " + formatNumber(n), func(v float64) bool { return v >= n }}
}

func atMost(n float64) *bound {
	return &bound{"at most " + formatNumber(n), func(v float64) bool { return v <= n }}
}

func above(n float64) *bound {
	return &bound{"above " + formatNumber(n), func(v float64) bool { return v > n }}
}

func under(n float64) *bound {
	return &bound{"under " + formatNumber(n), func(v float64) bool { return v < n }}
}

// A target is a figure judged by its goals.
type target struct {
	Measure string   `json:"measure"`
	Value   float64  `json:"value"`
	Floor   *verdict `json:"floor,omitzero"`
	Target  *verdict `json:"target,omitzero"`
}

type verdict struct {
	Goal string `json:"goal"`
	Met  bool   `json:"met"`
}

func (b *bound) judge(value float64) *verdict {
	if b == nil {
		return nil
	}
	return &verdict{b.words, b.met(value)}
}

func (v *verdict) String() string {
	switch {
	case v == nil:
		return ""
	case v.Met:
		return v.Goal + ": met"
	}
	return v.Goal + ": **missed**"
}

func (r *report) addTargets(measure string, value float64, g goals) {
	if g != (goals{}) {
		r.Targets = append(r.Targets, target{measure, value, g.floor.judge(value), g.target.judge(value)})
	}
}

func (r *report) writeTargets(w io.Writer) {
	var rows [][]string
	for _, t := range r.Targets {
		rows = append(rows, []string{t.Measure, formatNumber(t.Value), t.Floor.String(), t.Target.String()})
	}
	writeTable(w, "Floors and targets", []string{"Measure", "Result", "Floor", "Target"}, rows)
}
