package main

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/laneq/laneq/bench/driver"
)

func TestCheckCatchesEachKindOfFault(t *testing.T) {
	load := driver.Load{First: 10, Count: 4, Sessions: 2}
	for _, tc := range []struct {
		name     string
		messages []int
		bytes    int
		ordered  bool
		want     string
	}{
		{"sessions may interleave", []int{11, 13, 10, 12}, 200, true, ""},
		{"any order where none is promised", []int{12, 10, 13, 11}, 200, false, ""},
		{"overtaking", []int{12, 10, 11, 13}, 200, true, "12 ran before message 10"},
		{"loss", []int{10, 11, 12}, 200, true, "13 never ran"},
		{"duplicate", []int{10, 11, 12, 13, 11}, 200, false, "11 ran twice"},
		{"stranger", []int{10, 11, 12, 13, 14}, 200, false, "never sent"},
		{"cut text", []int{10, 11, 12, 13}, 199, false, "199 of its 200"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var runs []driver.Run
			for i, message := range tc.messages {
				// Processes hand in their runs in no common order: only the times count.
				runs = append([]driver.Run{{Message: message, Bytes: tc.bytes, At: int64(i)}}, runs...)
			}
			err := checkRuns(load, 200, runs, tc.ordered)
			if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestLoadSendsEachMessageOnceInSessionOrder(t *testing.T) {
	load := driver.Load{First: 7, Count: 1003, Sessions: 100, Senders: 64}
	var mu sync.Mutex
	var runs []driver.Run
	err := load.Send(t.Context(), func(_ context.Context, _, id string) error {
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, driver.Run{Message: driver.Number(id)})
		return nil
	})
	if err == nil {
		err = checkRuns(load, 0, runs, true)
	}
	if err != nil {
		t.Error(err)
	}
}
