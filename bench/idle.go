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
	results, err := b.interleave(ctx, 1, []trial{{name: "laneq", run: b.idleTrial}})
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Idle: %d workers, one shard", b.idleWorkers), results, idleCalls)
	b.report.addTarget("Idle: "+idleCalls, results[0].Median[idleCalls], under(2))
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
	calls, err := countClientCalls(b.redis.addr, time.Duration(b.idleSeconds)*time.Second)
	return figures{idleCalls: float64(calls) / float64(b.idleWorkers*b.idleSeconds)}, err
}

// countClientCalls uses MONITOR, since Redis's counters include the calls made inside scripts.
func countClientCalls(addr string, d time.Duration) (calls int, err error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(d)); err != nil {
		return 0, err
	}
	if _, err := fmt.Fprint(conn, "MONITOR\r\n"); err != nil {
		return 0, err
	}
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadString('\n')
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return calls, nil
		case err != nil:
			return 0, err
		case strings.HasPrefix(line, "-"):
			return 0, errors.New("MONITOR: " + line)
		}
		// A call reads: +TIME [DATABASE CALLER] "COMMAND" ...
		if caller, _, isCall := strings.Cut(line, "]"); isCall && !strings.HasSuffix(caller, " lua") {
			calls++
		}
	}
}
