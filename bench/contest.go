package main

import (
	"context"
	"log"
	"slices"
)

// A contest is one table in which contenders do the same work.
type contest struct {
	workload string
	title    string
	headline bool
	columns  []string
	run      func(context.Context, contender) (figures, error)
	// The ratios that are taken from it.
	toPeers, toBaseline []comparison
}

// hold runs a contest and reports it.
func (b *bench) hold(ctx context.Context, contest contest) error {
	_, err := b.compete(ctx, contest)
	return err
}

// compete is hold for a caller that needs the results.
func (b *bench) compete(ctx context.Context, contest contest) ([]result, error) {
	var trials []trial
	for _, c := range b.entrants(contest) {
		if c.overHTTP {
			if err := c.build.buildPrograms(); err != nil {
				return nil, err
			}
		}
		trials = append(trials, trial{
			name: c.name, peer: c.isPeer(), headline: contest.headline && !c.reference,
			run: func(ctx context.Context) (figures, error) { return contest.run(ctx, c) },
		})
	}
	if len(trials) == 0 {
		log.Print("  skipped: none of -contenders takes part in it, as laneq does")
		return nil, nil
	}
	results, err := b.interleave(ctx, trials)
	if err != nil {
		return nil, err
	}
	b.report.addTable(contest.title, results, contest.columns...)
	b.report.addQuotients(contest.title, results, contest.columns)
	for _, c := range contest.toPeers {
		b.report.compareToPeers(results, c)
	}
	for _, c := range contest.toBaseline {
		b.report.compareToBaseline(results, c)
	}
	return results, nil
}

// entrants are the chosen contenders that take part. The baseline joins the laneq rows
// that a ratio needs it for, or all of them if the contenders were chosen by name.
func (b *bench) entrants(contest contest) (entrants []contender) {
	for _, c := range b.contenders {
		changes, takesPart := c.workloads[contest.workload]
		if !takesPart {
			continue
		}
		c = c.with(changes)
		c.build = b.tree
		entrants = append(entrants, c)
		isCompared := slices.ContainsFunc(contest.toBaseline, func(r comparison) bool { return r.subject == c.name })
		if b.baseline != nil && !c.isPeer() && (isCompared || b.contendersNamed) {
			c.name, c.build = atCommit(c.name, b.baseline.commit), b.baseline
			entrants = append(entrants, c)
		}
	}
	return entrants
}

func atCommit(name, commit string) string { return name + ", at " + commit }
