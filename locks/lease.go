package locks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"
)

// ErrLeaseLost is the cause of a lease's context once the lease can no longer be relied on.
var ErrLeaseLost = errors.New("the worker's lease was lost")

const tokenLength = 12

// A Lease proves that a worker is alive. It is a lock on every shard, renewed
// in the background, under a random token that is never used again.
type Lease struct {
	rdb      redis.Scripter
	token    string
	ttl      time.Duration
	locks    []*redislock.Lock
	ctx      context.Context
	cancel   context.CancelCauseFunc
	renewing sync.WaitGroup
}

// Obtain takes a new lease on the keys that its token gives. ctx bounds only the taking.
func Obtain(ctx context.Context, rdb redis.Scripter, ttl time.Duration, keys func(token string) []string) (*Lease, error) {
	l := &Lease{rdb: rdb, token: rand.Text()[:tokenLength], ttl: ttl}
	asked := time.Now()
	for _, key := range keys(l.token) {
		lock, err := l.obtain(ctx, key)
		if err != nil {
			return nil, fmt.Errorf("obtain a lease: %w", err)
		}
		l.locks = append(l.locks, lock)
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	for _, lock := range l.locks {
		l.renewing.Go(func() { l.renew(lock, asked) })
	}
	return l, nil
}

func (l *Lease) obtain(ctx context.Context, key string) (*redislock.Lock, error) {
	return redislock.Obtain(ctx, despiteFullMemory{l.rdb}, key, l.ttl, &redislock.Options{Token: l.token})
}

// Token identifies the lease.
func (l *Lease) Token() string { return l.token }

// Context ends with [ErrLeaseLost] before Redis can have let the lease run out.
func (l *Lease) Context() context.Context { return l.ctx }

// Abandon stops renewing the lease and leaves it to run out.
func (l *Lease) Abandon() {
	l.cancel(ErrLeaseLost)
	l.renewing.Wait()
}

// RenewalInterval is how often a lease of the given length is renewed.
func RenewalInterval(ttl time.Duration) time.Duration { return ttl / 5 }

type renewal struct {
	asked time.Time
	err   error
}

// renew counts the lease's life from when a renewal was asked for, so it needs
// no agreement with Redis's clock. Attempts overlap, because one that hangs on
// a dead connection must not use up the time that is left.
func (l *Lease) renew(lock *redislock.Lock, renewed time.Time) {
	trusted, retry := l.ttl*9/10, l.ttl/20
	expiry := time.NewTimer(time.Until(renewed.Add(trusted)))
	defer expiry.Stop()
	next := time.NewTimer(time.Until(renewed.Add(RenewalInterval(l.ttl))))
	defer next.Stop()
	results := make(chan renewal)
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-expiry.C:
			l.cancel(ErrLeaseLost)
		case <-next.C:
			next.Reset(retry)
			go l.attempt(lock, results)
		case result := <-results:
			if result.err == nil && result.asked.After(renewed) {
				renewed = result.asked
				expiry.Reset(time.Until(renewed.Add(trusted)))
				next.Reset(time.Until(renewed.Add(RenewalInterval(l.ttl))))
			}
		}
	}
}

func (l *Lease) attempt(lock *redislock.Lock, results chan<- renewal) {
	asked := time.Now()
	err := lock.Refresh(l.ctx, l.ttl, nil)
	if errors.Is(err, redislock.ErrNotObtained) && l.ctx.Err() == nil {
		// Redis has evicted it. Taking it again revives no revoked lease, since scripts check the index too.
		_, err = l.obtain(l.ctx, lock.Key())
	}
	select {
	case results <- renewal{asked, err}:
	case <-l.ctx.Done():
	}
}

// despiteFullMemory lets a worker take a lease when Redis is out of memory, since
// only workers can free it. Redis judges a script by its first write, so each
// script gets one that needs no memory and changes nothing.
type despiteFullMemory struct{ redis.Scripter }

func (d despiteFullMemory) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return d.Scripter.Eval(ctx, "redis.call('EXPIRE', KEYS[1], 1, 'NX')\n"+script, keys, args...)
}

func (despiteFullMemory) EvalSha(context.Context, string, []string, ...any) *redis.Cmd {
	return redis.NewCmdResult(nil, redis.ErrNoScript)
}
