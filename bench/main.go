// Command bench measures laneq beside BullMQ, GroupMQ and asynq on a Redis of its own.
// Run it with make bench; docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"github.com/klauspost/cpuid/v2"

	"github.com/laneq/laneq/bench/driver"
)

const outDir = "out"

type workload struct {
	name string
	run  func(*bench, context.Context) error
}

var allWorkloads = []workload{
	{"spread", (*bench).spread},
	{"four", (*bench).fourWorkers},
	{"long", (*bench).longMessages},
	{"cluster", (*bench).cluster},
	{"chat", (*bench).chat},
	{"hot", (*bench).hot},
	{"pickup", (*bench).pickup},
	{"signals", (*bench).signals},
	{"streaming", (*bench).streaming},
	{"depth", (*bench).depth},
	{"backlog", (*bench).backlog},
	{"memory", (*bench).memory},
	{"idle", (*bench).idle},
	{"interfaces", (*bench).interfaces},
}

type bench struct {
	options
	redis         masters
	report        *report
	buildPrograms func() error // once, and only for the workloads that run them
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) == 3 && os.Args[1] == "driver" {
		err = driver.Serve(ctx, os.Args[2])
	} else {
		err = run(ctx)
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) error {
	options, err := parseOptions()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(outDir, 0o755); err != nil {
		return err
	}
	server, err := startMaster(ctx, options.redisArgs)
	if err != nil {
		return err
	}
	defer server.stop()

	b := &bench{options: options, redis: masters{server}, buildPrograms: sync.OnceValue(func() error { return buildPrograms(ctx) })}
	b.report = &report{Ratios: map[string]float64{}, Machine: fmt.Sprintf("Redis %s and %s on %s, %d cores of %s. Rounds: %d.",
		server.InfoMap(ctx, "server").Item("Server", "redis_version"), runtime.Version(), runtime.GOOS, runtime.NumCPU(), cpuid.CPU.BrandName, b.rounds)}
	// One failed workload fails the run, but does not cost the figures of the others.
	var failures []error
	for _, w := range b.workloads {
		log.Print(w.name)
		if err := w.run(b, ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	b.report.writeMarkdown(os.Stdout)
	return errors.Join(append(failures, b.report.save(outDir))...)
}
