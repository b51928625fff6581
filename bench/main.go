// Command bench measures laneq beside BullMQ, GroupMQ and asynq on a Redis of its own.
// Run it with make bench; docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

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
	{"hot", (*bench).hot},
	{"pickup", (*bench).pickup},
	{"memory", (*bench).memory},
}

type bench struct {
	options
	redis  *redisServer
	report report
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
	dataDir, err := os.MkdirTemp(outDir, "redis")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dataDir)
	server, err := startRedis(ctx, strings.Fields(options.redisArgs), dataDir)
	if err != nil {
		return err
	}
	defer server.stop()

	b := &bench{options: options, redis: server}
	b.report = report{Ratios: map[string]float64{}, Machine: fmt.Sprintf("Redis %s, %s, %s/%s, %d cores. Rounds: %d.",
		server.InfoMap(ctx, "server").Item("Server", "redis_version"), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds)}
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

type options struct {
	workloads    []workload
	contenders   []contender
	rounds       int
	timeout      time.Duration
	redisArgs    string
	cpuProfile   string
	commandStats bool

	bytes, messages, hotMessages, samples int
}

func parseOptions() (o options, err error) {
	var names []string
	for _, w := range allWorkloads {
		names = append(names, w.name)
	}
	workloads := flag.String("workloads", strings.Join(names, ","), "what to measure")
	contenders := flag.String("contenders", "laneq,bullmq,groupmq,asynq,asynq-plain", "whom to compare; each may carry settings to try, as in groupmq:batch=32:loops=4")
	flag.DurationVar(&o.timeout, "timeout", 4*time.Minute, "fail a trial that takes longer")
	flag.StringVar(&o.redisArgs, "redis-args", "", "more arguments for redis-server, such as '--appendonly yes'")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of laneq's last spread or hot trial to this `file`")
	flag.BoolVar(&o.commandStats, "commandstats", false, "print Redis's INFO commandstats after each spread or hot trial")
	sizeFlag(&o.rounds, "rounds", 3, "trials per contender, of which the median counts")
	sizeFlag(&o.bytes, "bytes", 200, "size of a message's text")
	sizeFlag(&o.messages, "messages", 30_000, "messages in spread and memory, ten to a session")
	sizeFlag(&o.hotMessages, "hot", 5_000, "messages waiting in the hot session")
	sizeFlag(&o.samples, "samples", 1_000, "samples per latency trial")
	flag.Parse()
	if flag.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	}
	for name := range strings.SplitSeq(*workloads, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		if i < 0 {
			return o, fmt.Errorf("unknown workload %q: choose from %s", name, strings.Join(names, ", "))
		}
		o.workloads = append(o.workloads, allWorkloads[i])
	}
	for spec := range strings.SplitSeq(*contenders, ",") {
		c, err := parseContender(strings.TrimSpace(spec))
		if err != nil {
			return o, err
		}
		o.contenders = append(o.contenders, c)
	}
	return o, nil
}

func sizeFlag(size *int, name string, initial int, usage string) {
	*size = initial
	flag.Func(name, fmt.Sprintf("%s (default %d)", usage, initial), func(text string) (err error) {
		if *size, err = strconv.Atoi(text); err != nil || *size < 1 {
			return errors.New("must be a whole number above 0")
		}
		return nil
	})
}
