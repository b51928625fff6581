package main

import (
	"context"
	"fmt"
	"net"
	"time"
)

// awaitZero polls a count, more often as it nears zero so that the end is timed closely:
// the pause cannot outlast the work that is left unless that goes at over 250,000 a second.
func awaitZero(ctx context.Context, remaining func() (int, error)) error {
	for {
		n, err := remaining()
		if n == 0 || err != nil {
			return err
		}
		if err := sleep(ctx, min(time.Millisecond+time.Duration(n)*4*time.Microsecond, 100*time.Millisecond)); err != nil {
			return fmt.Errorf("%d are left: %w", n, err)
		}
	}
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

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	_, err := receive(ctx, time.After(d))
	return err
}
