package simulation

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

var (
	seeds    = flag.Uint64("seeds", 40, "how many seeds to run")
	onlySeed = flag.Uint64("seed", 0, "run this seed alone, and print all that happens")
)

func TestSimulation(t *testing.T) {
	if *onlySeed != 0 {
		trace, err := traceOf(t, newServer(t), *onlySeed)
		if t.Log("\n" + trace); err != nil {
			t.Fatal(err)
		}
		return
	}
	shares := uint64(runtime.GOMAXPROCS(0))
	for share := range shares {
		t.Run(fmt.Sprint(share), func(t *testing.T) {
			t.Parallel()
			srv, count, calls := newServer(t), 0, 0
			for seed := 1 + share; seed <= *seeds; seed += shares {
				if err := simulate(t.Context(), srv, seed, nil); err != nil {
					t.Fatalf("%v\nReplay it with -run 'TestSimulation$' -seed %d", err, seed)
				}
				count, calls = count+1, calls+srv.calls
			}
			t.Logf("%d seeds made %d calls", count, calls)
		})
	}
}

func traceOf(t *testing.T, srv *server, seed uint64) (string, error) {
	var trace strings.Builder
	err := simulate(t.Context(), srv, seed, &trace)
	return trace.String(), err
}

func TestASeedReplaysExactly(t *testing.T) {
	srv := newServer(t)
	for seed := range uint64(5) {
		first, _ := traceOf(t, srv, seed)
		if again, _ := traceOf(t, srv, seed); again != first || first == "" {
			t.Fatalf("seed %d ran as\n%s\nand then as\n%s", seed, first, again)
		}
	}
}

func TestTheCheckerCatches(t *testing.T) {
	for fault, oldNew := range map[string][]string{
		"a commit that compares nothing":        {"sub(head, 1, FRONT) ~= expected or call.stale", "call.stale"},
		"a commit that overlooks appends":       {"sub(head, 1, FRONT) ~= expected or call.stale", "sub(head, 43, FRONT) ~= sub(expected, 43) or call.stale"},
		"a repeated call that runs again":       {"step > 0 and run_batch(", "run_batch("},
		"an append that ignores a taken id":     {"'HSETNX', records, id, record .. stamp) == 1", "'HSET', records, id, record .. stamp)"},
		"a semaphore that counts no slots":      {"total = total + slots", ""},
		"a lock that stays in its index":        {"unlist(session)", ""},
		"a retired worker that keeps its slots": {"require('semaphore').release_all(token)", ""},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			srv := newServer(t, oldNew...)
			for seed := range uint64(300) {
				if err := simulate(t.Context(), srv, seed, nil); errors.Is(err, errBroken) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no seed broke a promise")
		})
	}
}
