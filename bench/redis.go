package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A master is one redis-server process, and the harness's own client of it.
type master struct {
	*redis.Client
	addr string
	dir  string
	cmd  *exec.Cmd
}

// masters are the Redis that the contenders use in turn: one server, or a Cluster.
type masters []*master

func startMaster(ctx context.Context, extraArgs []string) (*master, error) {
	addr, err := freeAddress()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(outDir, "redis")
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	args := append([]string{"--bind", host, "--port", port, "--dir", dir, "--save", "", "--slowlog-log-slower-than", "-1", "--slowlog-max-len", "1000000"}, extraArgs...)
	var output strings.Builder
	cmd := exec.CommandContext(ctx, "redis-server", args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	// Flushing a million messages takes longer than the default timeout.
	m := &master{Client: redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute}), addr: addr, dir: dir, cmd: cmd}
	if err := awaitListener(ctx, addr); err != nil {
		m.stop()
		return nil, fmt.Errorf("redis-server did not start: %w\n%s", err, &output)
	}
	return m, nil
}

func (m *master) stop() {
	_ = m.Close()
	_ = m.cmd.Process.Kill()
	_ = m.cmd.Wait()
	_ = os.RemoveAll(m.dir)
}

func (ms masters) stop() {
	for _, m := range ms {
		m.stop()
	}
}

func (ms masters) addrs() (addrs []string) {
	for _, m := range ms {
		addrs = append(addrs, m.addr)
	}
	return addrs
}

// do runs a command on each master.
func (ms masters) do(ctx context.Context, args ...any) error {
	for _, m := range ms {
		if err := m.Do(ctx, args...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// empty also drops the scripts, with whatever they hold in memory.
func (ms masters) empty(ctx context.Context) error {
	return errors.Join(ms.do(ctx, "flushall"), ms.do(ctx, "script", "flush"), ms.do(ctx, "function", "flush"))
}

// commandStats are Redis's counts by command, those inside scripts included.
type commandStats map[string]struct {
	calls int
	time  time.Duration
}

func (ms masters) addCommandStats(ctx context.Context, sum commandStats) error {
	for _, m := range ms {
		info, err := m.InfoMap(ctx, "commandstats").Result()
		if err != nil {
			return err
		}
		for key, line := range info["Commandstats"] {
			var calls, micros int
			if _, err := fmt.Sscanf(line, "calls=%d,usec=%d", &calls, &micros); err != nil {
				return fmt.Errorf("INFO %s: %w", key, err)
			}
			name := strings.TrimPrefix(key, "cmdstat_")
			command := sum[name]
			command.calls += calls
			command.time += time.Duration(micros) * time.Microsecond
			sum[name] = command
		}
	}
	return nil
}

// redisUsage is a reading of the masters' own counters, added up.
type redisUsage struct {
	cpu    time.Duration
	memory float64 // bytes, without connection buffers
}

func (ms masters) usage(ctx context.Context) (sum redisUsage, err error) {
	for _, m := range ms {
		info := m.InfoMap(ctx, "cpu", "memory")
		if err := info.Err(); err != nil {
			return sum, err
		}
		number := func(section, key string) float64 {
			n, parseErr := strconv.ParseFloat(info.Item(section, key), 64)
			if parseErr != nil {
				err = fmt.Errorf("INFO has no number for %s", key)
			}
			return n
		}
		sum.cpu += time.Duration((number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user")) * float64(time.Second))
		sum.memory += number("Memory", "used_memory") - number("Memory", "mem_clients_normal")
	}
	return sum, err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
