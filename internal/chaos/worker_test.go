//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
)

const (
	workerVariable = "LANEQ_CHAOS_WORKER"

	lease      = 2 * time.Second
	abortGrace = 100 * time.Millisecond
)

// TestMain makes the test binary a worker process when the harness starts it as one.
func TestMain(m *testing.M) {
	spec := os.Getenv(workerVariable)
	if spec == "" {
		os.Exit(m.Run())
	}
	if err := runWorker(spec); err != nil {
		log.Fatal(err)
	}
}

type workerSpec struct {
	Link    link
	Journal string
}

func runWorker(encoded string) error {
	var spec workerSpec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	journal, err := os.Create(spec.Journal)
	if err != nil {
		return err
	}
	q, err := redisq.Open(ctx, spec.Link.client(), redisq.Config{})
	if err != nil {
		return err
	}
	slog.SetLogLoggerLevel(slog.LevelWarn)
	fmt.Println("working")
	return q.Work(ctx, redisq.WorkerConfig{
		Concurrency: 24, Lease: lease, AbortGrace: abortGrace, ShutdownGrace: 20 * time.Millisecond,
		RetryBackoff: 5 * time.Millisecond, MaxFailures: 1000, // so that no amount of bad luck excuses a failure
	}, (&agent{journal: journal}).handle)
}

// script is a message's Data: what it asks of the run that it starts.
type script struct {
	Think    time.Duration `json:",omitempty"` // before the boundary
	Quiet    bool          `json:",omitempty"` // make no call to Redis, so that the start and the end share a commit
	Stubborn bool          `json:",omitempty"` // ignore cancellation, and go on writing
	Retry    bool          `json:",omitempty"` // after the first attempt
	Fail     bool          `json:",omitempty"`
}

type agent struct {
	journal  *os.File // unbuffered, so that kill -9 loses no line
	attempts atomic.Int64
}

func (a *agent) handle(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	attempt := Attempt{
		Name: fmt.Sprint(os.Getpid(), "-", a.attempts.Add(1)), From: time.Now().UnixNano(),
		Session: run.Session, Lane: run.Lane, Run: run.ID, Number: run.Attempt, Fence: run.Fence,
		Saw: numbers(slices.Concat(run.Messages, run.Steers)),
	}
	var asked script
	if err := json.Unmarshal(run.Messages[0].Data, &asked); err != nil {
		return redisq.Reply{}, err
	}
	if asked.Stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	switch err := a.work(ctx, run, &attempt, asked); {
	case err != nil:
		return redisq.Reply{}, redisq.Retry(err)
	case asked.Retry && run.Attempt == 1:
		return redisq.Reply{}, redisq.Retry(errors.New("asked to retry"))
	case asked.Fail:
		return redisq.Reply{}, errors.New("asked to fail")
	}
	return redisq.Reply{Text: attempt.Name}, nil
}

func (a *agent) work(ctx context.Context, run *redisq.Run, attempt *Attempt, asked script) error {
	if asked.Quiet {
		time.Sleep(asked.Think)
		attempt.Until, attempt.OnlyReplied = time.Now().UnixNano(), true
		return json.NewEncoder(a.journal).Encode(attempt)
	}
	if asked.Think > 0 {
		if err := a.prove(ctx, run, attempt); err != nil {
			return err
		}
		run.Write("thinking")
		if !sleep(ctx, asked.Think) {
			return context.Cause(ctx)
		}
	}
	steers, err := run.TakeSteering(ctx)
	attempt.Saw = append(attempt.Saw, numbers(steers)...)
	return errors.Join(err, a.prove(ctx, run, attempt))
}

// prove makes a write behind the fence, and journals the attempt if it is accepted.
func (a *agent) prove(ctx context.Context, run *redisq.Run, attempt *Attempt) error {
	attempt.Until = time.Now().UnixNano()
	if err := run.Save(ctx, "holder", []byte(attempt.Name)); err != nil {
		return err
	}
	return json.NewEncoder(a.journal).Encode(attempt)
}

func numbers(messages []redisq.Message) []int {
	var all []int
	for _, m := range messages {
		all = append(all, number(m.ID))
	}
	return all
}

// number is 0, which no sender uses, for an id that no sender made.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
