package locks_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/locks"
)

func onTwoShards(token string) []string { return []string{"0:" + token, "1:" + token} }

func obtain(t *testing.T, rdb redis.Scripter, ttl time.Duration) *locks.Lease {
	t.Helper()
	lease, err := locks.Obtain(t.Context(), rdb, ttl, onTwoShards)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lease.Abandon)
	return lease
}

// A scripter answers scripts with a function.
type scripter struct {
	redis.Scripter
	eval func(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd
}

func (s scripter) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return s.eval(ctx, script, keys, args...)
}

// faulty grants every script, unless the fault returns an error.
func faulty(fault func(ctx context.Context, key string) error) scripter {
	return scripter{eval: func(ctx context.Context, _ string, keys []string, _ ...any) *redis.Cmd {
		return redis.NewCmdResult(int64(1), fault(ctx, keys[0]))
	}}
}

var errDown = errors.New("redis is down")

func TestALeaseIsALockOnEveryShardUnderANewToken(t *testing.T) {
	rdb := testredis.Client(t)
	first, second := obtain(t, rdb, time.Minute), obtain(t, rdb, time.Minute)
	// Heads have room for twelve characters.
	if first.Token() == second.Token() || len(first.Token()) != 12 || len(second.Token()) != 12 {
		t.Errorf("the tokens are %q and %q", first.Token(), second.Token())
	}
	first.Abandon()
	if cause := context.Cause(first.Context()); !errors.Is(cause, locks.ErrLeaseLost) {
		t.Errorf("an abandoned lease ended with %v", cause)
	}
	for _, key := range onTwoShards(first.Token()) {
		if left := rdb.PTTL(t.Context(), key).Val(); left <= 0 || left > time.Minute {
			t.Errorf("%s has %v left", key, left)
		}
	}
}

func TestALeaseNeedsEveryShard(t *testing.T) {
	_, err := locks.Obtain(t.Context(), faulty(func(_ context.Context, key string) error {
		return map[byte]error{'1': errDown}[key[0]]
	}), time.Minute, onTwoShards)
	if !errors.Is(err, errDown) {
		t.Errorf("got %v", err)
	}
}

func TestALeaseTakesItsEvictedLockAgain(t *testing.T) {
	rdb, ran := testredis.Client(t), make(chan struct{}, 1)
	lease := obtain(t, scripter{eval: func(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
		cmd := rdb.Eval(ctx, script, keys, args...)
		select {
		case ran <- struct{}{}:
		default:
		}
		return cmd
	}}, 3*time.Second)
	key := onTwoShards(lease.Token())[1]
	rdb.Del(t.Context(), key)
	for rdb.Get(t.Context(), key).Val() != lease.Token() {
		select {
		case <-ran:
		case <-lease.Context().Done():
			t.Fatal("the lease was lost")
		}
	}
}

func TestALeaseOutlastsAnOutageOfHalfItsLength(t *testing.T) {
	const ttl = 10 * time.Second
	for name, outage := range map[string]func(context.Context) error{
		"errors": func(context.Context) error { return errDown },
		"calls that hang": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var down atomic.Bool
				lease := obtain(t, faulty(func(ctx context.Context, _ string) error {
					if down.Load() {
						return outage(ctx)
					}
					return nil
				}), ttl)
				time.Sleep(locks.RenewalInterval(ttl) - time.Millisecond) // the worst moment
				down.Store(true)
				time.Sleep(ttl / 2)
				down.Store(false)
				time.Sleep(10 * ttl)
				if err := lease.Context().Err(); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestALeaseEndsBeforeAnyShardCanLetItRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ttl = 10 * time.Second
		began, calls := time.Now(), atomic.Int32{}
		lease := obtain(t, faulty(func(_ context.Context, key string) error {
			if key[0] == '0' {
				return nil
			}
			switch calls.Add(1) {
			case 1:
				return nil
			case 2: // the last renewal on this shard runs at once, but its reply is slow
				time.Sleep(ttl / 2)
				return nil
			}
			return errDown
		}), ttl)
		<-lease.Context().Done()
		lasted, cause := time.Since(began), context.Cause(lease.Context())
		if lasted <= ttl || lasted >= locks.RenewalInterval(ttl)+ttl || !errors.Is(cause, locks.ErrLeaseLost) {
			t.Errorf("it ended after %v with %v", lasted, cause)
		}
	})
}
