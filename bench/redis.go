package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// redisServer is the one redis-server that every contender of a run uses in turn.
type redisServer struct {
	*redis.Client
	addr string
	cmd  *exec.Cmd
}

func startRedis(ctx context.Context, extraArgs []string, dir string) (*redisServer, error) {
	addr, err := freeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	args := append([]string{"--bind", host, "--port", port, "--dir", dir, "--save", "", "--slowlog-log-slower-than", "-1", "--slowlog-max-len", "1000000"}, extraArgs...)
	cmd := exec.CommandContext(ctx, "redis-server", args...)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// Flushing a million messages takes longer than the default timeout.
	s := &redisServer{Client: redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute}), addr: addr, cmd: cmd}
	if err := awaitListener(ctx, addr); err != nil {
		s.stop()
		return nil, fmt.Errorf("redis-server %q: %w", args, err)
	}
	return s, nil
}

func (s *redisServer) stop() {
	_ = s.Close()
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

// redisUsage is a reading of the server's own counters.
type redisUsage struct {
	cpu    time.Duration
	memory float64 // bytes, without connection buffers
}

func (s *redisServer) usage(ctx context.Context) (redisUsage, error) {
	info := s.InfoMap(ctx, "cpu", "memory")
	number := func(section, key string) float64 {
		n, _ := strconv.ParseFloat(info.Item(section, key), 64)
		return n
	}
	return redisUsage{
		cpu:    time.Duration((number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user")) * float64(time.Second)),
		memory: number("Memory", "used_memory") - number("Memory", "mem_clients_normal"),
	}, info.Err()
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func awaitListener(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if sleep(ctx, 10*time.Millisecond) != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
