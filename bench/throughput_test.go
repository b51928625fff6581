package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/laneq/laneq/bench/driver"
)

// steady is a system with a fixed rate, which takes a minute to prepare.
type steady struct {
	perSecond int
	loads     []driver.Load
}

func (*steady) prepare(context.Context, driver.Load) error { time.Sleep(time.Minute); return nil }
func (*steady) check(context.Context, driver.Load) error   { return nil }
func (*steady) cpu() (time.Duration, error)                { return 0, nil }
func (*steady) startProfile() error                        { return nil }

func (s *steady) run(_ context.Context, load driver.Load) error {
	s.loads = append(s.loads, load)
	time.Sleep(time.Duration(load.Count) * time.Second / time.Duration(s.perSecond))
	return nil
}

func TestARowRunsForItsMessagesOrItsSeconds(t *testing.T) {
	for _, tc := range []struct {
		name            string
		perSecond, load int
		fitToTime       bool
		least, most     float64 // messages
	}{
		{"a fast one ends at the messages", 100_000, 200_000, true, 200_000, 200_000},
		{"a slow one gets its whole load", 10_000, 200_000, false, 200_000, 200_000},
		{"a slow peer ends at the seconds", 10_000, 200_000, true, 50_000, 60_000},
		{"a small load is repeated", 10_000, 5_000, false, 50_000, 50_000},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, s := &bench{messages: 200_000, seconds: 5}, &steady{perSecond: tc.perSecond}
				got, err := b.timeLoads(t.Context(), s, spreadLoad(tc.load), tc.fitToTime)
				if err != nil || got[messagesTimed] < tc.least || got[messagesTimed] > tc.most || got[perSecond] != float64(tc.perSecond) {
					t.Errorf("got %v, %v", got, err)
				}
				for i := 2; i < len(s.loads); i++ {
					if before := s.loads[i-1]; s.loads[i].First < before.First+before.Count {
						t.Errorf("%+v repeats ids of %+v", s.loads[i], before)
					}
				}
			})
		})
	}
}
