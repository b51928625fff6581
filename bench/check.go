package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/laneq/laneq/bench/driver"
)

// checkRuns fails unless each message of the load ran exactly once and whole and, if
// ordered, after the earlier ones of its session.
func checkRuns(load driver.Load, bytes int, runs []driver.Run, ordered bool) error {
	slices.SortStableFunc(runs, func(a, b driver.Run) int { return cmp.Compare(a.At, b.At) })
	ran := make([]bool, load.Count)
	for _, run := range runs {
		i := run.Message - load.First
		switch {
		case i < 0 || i >= load.Count:
			return fmt.Errorf("message %d ran but was never sent", run.Message)
		case ran[i]:
			return fmt.Errorf("message %d ran twice", run.Message)
		case run.Bytes != bytes:
			return fmt.Errorf("message %d arrived with %d of its %d bytes", run.Message, run.Bytes, bytes)
		case ordered && i >= load.Sessions && !ran[i-load.Sessions]:
			return fmt.Errorf("message %d ran before message %d of its session", run.Message, run.Message-load.Sessions)
		}
		ran[i] = true
	}
	if i := slices.Index(ran, false); i >= 0 {
		return fmt.Errorf("message %d never ran", load.First+i)
	}
	return nil
}
