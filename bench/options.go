package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

type options struct {
	workloads        []workload
	contenders       []contender
	contendersNamed  bool
	baselineRevision string
	rounds           int // 0 leaves it to each trial
	timeout          time.Duration
	redisArgs        []string
	cpuProfile       string
	commandStats     bool

	messages, seconds, bytes, largeBytes                     int
	chats, hotMessages, samples, storedMessages              int
	runs, readers, streamSeconds, deltaMillis                int
	depthMessages, backlogMessages, idleWorkers, idleSeconds int
}

func parseOptions() (o options, err error) {
	var names []string
	for _, w := range allWorkloads {
		names = append(names, w.name)
	}
	workloads := flag.String("workloads", strings.Join(names, ","), "what to measure")
	contenders := flag.String("contenders", "", "whom to compare; each may carry settings to try, as in groupmq:batch=32:loops=4 (default "+defaultContenders+")")
	flag.StringVar(&o.baselineRevision, "baseline", "", "also measure this `commit`, in turn with the working tree")
	flag.DurationVar(&o.timeout, "timeout", 4*time.Minute, "fail a trial that takes longer")
	redisArgs := flag.String("redis-args", "", "more arguments for redis-server, such as '--appendonly yes'")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of the working tree's driver in its last throughput trial to this `file`")
	flag.BoolVar(&o.commandStats, "commandstats", false, "print Redis's calls and time per message, by command, after each throughput, pickup or streaming trial")
	flag.Func("rounds", "trials per row, of which the median counts (default 3 for the headline rows, else 1)", setSize(&o.rounds))
	sizeFlag(&o.messages, "messages", 200_000, "a throughput row ends after this many messages, or after -seconds; also the size of spread's load")
	sizeFlag(&o.seconds, "seconds", 5, "a throughput row starts no further load after this long")
	sizeFlag(&o.bytes, "bytes", 200, "size of a message's text")
	sizeFlag(&o.chats, "chats", 5_000, "chat: sessions at once")
	sizeFlag(&o.hotMessages, "hot", 5_000, "messages waiting in the hot session")
	sizeFlag(&o.samples, "samples", 1_000, "samples per latency trial")
	sizeFlag(&o.runs, "runs", 10_000, "streaming: runs at once")
	sizeFlag(&o.readers, "readers", 1_000, "streaming: event readers")
	sizeFlag(&o.streamSeconds, "stream-seconds", 15, "streaming: length of each run")
	sizeFlag(&o.deltaMillis, "delta-ms", 200, "streaming: pause between a run's words")
	sizeFlag(&o.depthMessages, "depth", 10_000, "depth: messages waiting in the deep session")
	sizeFlag(&o.backlogMessages, "backlog", 1_000_000, "backlog: messages waiting, ten to a session")
	sizeFlag(&o.storedMessages, "stored", 30_000, "memory: messages stored")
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
	o.contendersNamed = *contenders != ""
	for spec := range strings.SplitSeq(cmp.Or(*contenders, defaultContenders), ",") {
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
	flag.Func(name, fmt.Sprintf("%s (default %d)", usage, initial), setSize(size))
}

func setSize(size *int) func(string) error {
	return func(text string) (err error) {
		if *size, err = strconv.Atoi(text); err != nil || *size < 1 {
			return errors.New("must be a whole number above 0")
		}
		return nil
	}
}
