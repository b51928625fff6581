// Command bench measures laneq beside BullMQ, GroupMQ, asynq and an earlier commit, on a Redis of its own.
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
	"syscall"
	"time"

	"github.com/klauspost/cpuid/v2"
)

const outDir = "out"

type workload struct {
	name string
	run  func(*bench, context.Context) error
}

// allWorkloads has the headline first, so that a run which is cut short has the figures that matter most.
var allWorkloads = []workload{
	{"spread", (*bench).spread},
	{"chat", (*bench).chat},
	{"hot", (*bench).hot},
	{"pickup", (*bench).pickup},
	{"cluster", (*bench).cluster},
	{"four", (*bench).fourWorkers},
	{"long", (*bench).longMessages},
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
	redis    masters
	tree     *build
	baseline *build // nil without -baseline
	report   *report
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) (err error) {
	b := &bench{report: newReport()}
	if b.options, err = parseOptions(); err != nil {
		return err
	}
	if _, err := os.Stat("peers"); err != nil {
		return fmt.Errorf("run it in the bench directory, as make bench does: %w", err)
	}
	if b.baselineRevision != "" {
		if b.baseline, err = buildCommit(ctx, b.baselineRevision); err != nil {
			return err
		}
		b.report.Baseline = b.baseline.commit
	}
	if b.tree, err = buildSource(ctx, "..", ""); err != nil {
		return err
	}
	server, err := startMaster(ctx, b.redisArgs)
	if err != nil {
		return err
	}
	defer server.stop()
	b.redis = masters{server}
	b.report.Machine = fmt.Sprintf("Redis %s and %s on %s, %d cores of %s.",
		server.InfoMap(ctx, "server").Item("Server", "redis_version"), runtime.Version(), runtime.GOOS, runtime.NumCPU(), cpuid.CPU.BrandName)

	err = b.runWorkloads(ctx)
	b.report.writeFigures(os.Stdout)
	b.report.writeTargets(os.Stdout)
	return err
}

// runWorkloads saves the report after each, and goes on after a failure, so that no figure is lost.
func (b *bench) runWorkloads(ctx context.Context) (failures error) {
	for _, w := range b.workloads {
		log.Print(w.name)
		start := time.Now()
		if err := w.run(b, ctx); err != nil {
			log.Print("  failed: ", err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		log.Print("  took ", time.Since(start).Round(time.Second))
		if err := errors.Join(b.report.save(outDir), ctx.Err()); err != nil {
			return errors.Join(failures, err)
		}
	}
	return failures
}
