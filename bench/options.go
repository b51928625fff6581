package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

type options struct {
	workloads    []workload
	contenders   []contender
	rounds       int
	timeout      time.Duration
	redisArgs    []string
	cpuProfile   string
	commandStats bool

	bytes, largeBytes, messages, hotMessages, samples        int
	runs, readers, streamSeconds, deltaMillis                int
	depthMessages, backlogMessages, idleWorkers, idleSeconds int
}

func parseOptions() (o options, err error) {
	var names []string
	for _, w := range allWorkloads {
		names = append(names, w.name)
	}
	workloads := flag.String("workloads", strings.Join(names, ","), "what to measure")
	contenders := flag.String("contenders", "laneq,laneq-steer,laneq-defaults,laneq-http,laneq-http-batch,bullmq,groupmq,asynq,asynq-plain", "whom to compare; each may carry settings to try, as in groupmq:batch=32:loops=4")
	flag.DurationVar(&o.timeout, "timeout", 4*time.Minute, "fail a trial that takes longer")
	redisArgs := flag.String("redis-args", "", "more arguments for redis-server, such as '--appendonly yes'")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of laneq's last throughput trial to this `file`")
	flag.BoolVar(&o.commandStats, "commandstats", false, "print Redis's INFO commandstats after each throughput or pickup trial")
	sizeFlag(&o.rounds, "rounds", 3, "trials per contender, of which the median counts")
	sizeFlag(&o.bytes, "bytes", 200, "size of a message's text")
	sizeFlag(&o.messages, "messages", 30_000, "messages in spread, which also scales four, cluster, long, chat and memory")
	sizeFlag(&o.hotMessages, "hot", 5_000, "messages waiting in the hot session")
	sizeFlag(&o.samples, "samples", 1_000, "samples per latency trial")
	sizeFlag(&o.runs, "runs", 10_000, "streaming: runs at once")
	sizeFlag(&o.readers, "readers", 1_000, "streaming: event readers")
	sizeFlag(&o.streamSeconds, "stream-seconds", 15, "streaming: length of each run")
	sizeFlag(&o.deltaMillis, "delta-ms", 200, "streaming: pause between a run's words")
	sizeFlag(&o.depthMessages, "depth", 10_000, "depth: messages waiting in the deep session")
	sizeFlag(&o.backlogMessages, "backlog", 1_000_000, "backlog: messages waiting, ten to a session")
	sizeFlag(&o.idleWorkers, "idle-workers", 20, "idle: workers")
	sizeFlag(&o.idleSeconds, "idle-seconds", 10, "idle: time to count for")
	sizeFlag(&o.largeBytes, "large", 256<<10, "interfaces: size of the large message")
	flag.Parse()
	if flag.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	}
	o.redisArgs = strings.Fields(*redisArgs)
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
