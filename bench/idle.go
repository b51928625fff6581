package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
)

const idleCalls = "Redis calls per worker per s"

func (b *bench) idle(ctx context.Context) error {
	results, err := b.interleave(ctx, []trial{{name: "laneq", run: b.idleTrial}})
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Idle: %d workers, one shard", b.idleWorkers), results, idleCalls)
	b.report.addTargets("Idle: "+idleCalls, results[0].Median[idleCalls], goals{floor: under(2)})
	return nil
}

func (b *bench) idleTrial(ctx context.Context) (figures, error) {
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer q.Close()
	for range b.idleWorkers {
		stop, err := b.startWorker(ctx, redisq.WorkerConfig{}, func(context.Context, *redisq.Run) (redisq.Reply, error) { return redisq.Reply{}, nil })
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	err = awaitZero(ctx, func() (int, error) {
		workers, err := q.Workers(ctx)
		return b.idleWorkers - len(workers), err
	})
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Second) // start-up's own calls are not idling
	calls, err := countClientCalls(b.redis[0].addr, time.Duration(b.idleSeconds)*time.Second)
	if err != nil {
		return nil, err
	}
	if len(calls) == 0 {
		return nil, errors.New("MONITOR showed not even a lease being renewed: raise -idle-seconds")
	}
	measured := figures{}
	for command, n := range calls {
		measured[command] = float64(n) / float64(b.idleWorkers*b.idleSeconds)
		measured[idleCalls] += measured[command]
	}
	return measured, nil
}

// countClientCalls counts by command. It uses MONITOR, since Redis's counters include the calls made inside scripts.
func countClientCalls(addr string, d time.Duration) (map[string]int, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(d)); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprint(conn, "MONITOR\r\n"); err != nil {
		return nil, err
	}
	calls := map[string]int{}
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadString('\n')
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return calls, nil
		case err != nil:
			return nil, err
		case strings.HasPrefix(line, "-"):
			return nil, errors.New("MONITOR: " + line)
		}
		// A call reads: +TIME [DATABASE CALLER] "COMMAND" ...
		if caller, call, isCall := strings.Cut(line, "] "); isCall && !strings.HasSuffix(caller, " lua") {
			calls[strings.Trim(strings.Fields(call)[0], `"`)]++
		}
	}
}
