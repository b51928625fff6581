package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/embedded"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// exampleQueue opens a queue on a throwaway Redis, with one worker that runs handler.
func exampleQueue(handler redisq.Handler) (ctx context.Context, q *redisq.Queue, stop func()) {
	server := orPanic(embedded.Start())
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), ContextTimeoutEnabled: true})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	q = orPanic(redisq.Open(ctx, rdb, redisq.Config{}))

	worked := make(chan error)
	go func() { worked <- q.Work(ctx, redisq.WorkerConfig{RetryBackoff: time.Millisecond}, handler) }()
	return ctx, q, func() {
		cancel()
		if err := errors.Join(<-worked, q.Close(), rdb.Close()); err != nil {
			panic(err)
		}
		server.Close()
	}
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A gateway sends a message, a worker anywhere in the fleet runs it, and anyone can wait for the outcome.
func Example() {
	ctx, q, stop := exampleQueue(func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{Text: "You said: " + run.Prompt()}, nil
	})
	defer stop()

	receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "plan my trip"}))
	outcome := orPanic(q.Wait(ctx, "tg:42", receipt.ID))
	fmt.Println(outcome.State, "-", outcome.Reply.Text)
	// Output: completed - You said: plan my trip
}

// With the chat service's own id, a redelivered webhook runs only once.
func ExampleQueue_Send_duplicate() {
	ctx, q, stop := exampleQueue(func(context.Context, *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{Text: "Booked."}, nil
	})
	defer stop()

	message := redisq.Message{Session: "tg:42", ID: "update-1007", Text: "book it"}
	first := orPanic(q.Send(ctx, message))
	orPanic(q.Wait(ctx, "tg:42", first.ID))
	again := orPanic(q.Send(ctx, message))
	fmt.Println(first.Duplicate, again.Duplicate, again.State)
	// Output: false true completed
}

// A chat command is answered at once. This one makes the session collect what arrives during a run.
func ExampleQueue_Send_collect() {
	started, finish := make(chan struct{}, 2), make(chan struct{})
	ctx, q, stop := exampleQueue(func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		started <- struct{}{}
		<-finish
		return redisq.Reply{Text: run.Prompt()}, nil
	})
	defer stop()

	command := orPanic(q.Send(ctx, redisq.Message{Session: "group", Text: "/queue collect debounce:0"}))
	fmt.Println(command.Command.Text)

	orPanic(q.Send(ctx, redisq.Message{Session: "group", Text: "plan our trip"}))
	<-started
	orPanic(q.Send(ctx, redisq.Message{Session: "group", Sender: "Ana", Text: "Lisbon in May?"}))
	last := orPanic(q.Send(ctx, redisq.Message{Session: "group", Sender: "Ben", Text: "June suits me better"}))
	close(finish)
	fmt.Println(orPanic(q.Wait(ctx, "group", last.ID)).Reply.Text)
	// Output:
	// Queue settings saved: mode collect, debounce 0s, cap 20, drop summarize. 0 messages waiting.
	// [Queued messages while agent was busy]
	//
	// ---
	// Queued #1 (from Ana)
	// Lisbon in May?
	//
	// ---
	// Queued #2 (from Ben)
	// June suits me better
}

// An interrupt cancels the running handler's context, and runs next.
func ExampleQueue_Send_interrupt() {
	started := make(chan struct{})
	ctx, q, stop := exampleQueue(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		if run.Prompt() == "write a novel" {
			close(started)
			<-ctx.Done()
			fmt.Println("interrupted:", errors.Is(context.Cause(ctx), redisq.ErrInterrupted))
		}
		return redisq.Reply{}, context.Cause(ctx)
	})
	defer stop()

	novel := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "write a novel"}))
	<-started
	haiku := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "a haiku will do", Queue: modes.Settings{Mode: modes.Interrupt}}))
	fmt.Println(orPanic(q.Wait(ctx, "tg:42", novel.ID)).State, orPanic(q.Wait(ctx, "tg:42", haiku.ID)).State)
	// Output:
	// interrupted: true
	// aborted completed
}

// Between its model calls, a handler takes the messages that arrived meanwhile.
func ExampleRun_TakeSteering() {
	modelCalled, modelAnswers := make(chan struct{}), make(chan struct{})
	ctx, q, stop := exampleQueue(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		history := []string{run.Prompt()}
		close(modelCalled)
		<-modelAnswers

		steers, err := run.TakeSteering(ctx)
		for _, steer := range steers {
			history = append(history, steer.Text)
		}
		return redisq.Reply{Text: strings.Join(history, ", ")}, err
	})
	defer stop()

	orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "plan my trip"}))
	<-modelCalled
	orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "by train"}))
	steer := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "in June"}))
	close(modelAnswers)
	fmt.Println(orPanic(q.Wait(ctx, "tg:42", steer.ID)).Reply.Text)
	// Output: plan my trip, by train, in June
}

// Any process can follow a reply as it is written, starting from the receipt's cursor.
func ExampleQueue_Events() {
	ctx, q, stop := exampleQueue(func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		run.Write("Take the ")
		run.Write("night train.")
		return redisq.Reply{}, nil // the written text is the reply
	})
	defer stop()

	receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "plan my trip"}))
	for event, err := range q.Events(ctx, "tg:42", receipt.Cursor) {
		if err != nil {
			panic(err)
		}
		switch event.Type {
		case redisq.EventQueued:
			fmt.Println("typing…")
		case redisq.EventDelta:
			fmt.Print(event.Text)
		case redisq.EventFinished:
			fmt.Printf(" (%s)\n", event.State)
			return
		}
	}
	// Output:
	// typing…
	// Take the night train. (completed)
}

// Only its owner, or an admin, can stop a run.
func ExampleQueue_Abort() {
	started := make(chan struct{})
	ctx, q, stop := exampleQueue(func(ctx context.Context, _ *redisq.Run) (redisq.Reply, error) {
		close(started)
		<-ctx.Done()
		return redisq.Reply{}, context.Cause(ctx)
	})
	defer stop()

	receipt := orPanic(q.Send(ctx, redisq.Message{Session: "group", Owner: "ana", Text: "write a novel"}))
	<-started
	_, err := q.Abort(ctx, redisq.AbortRequest{Session: "group", Requester: "ben"})
	fmt.Println("forbidden:", errors.Is(err, redisq.ErrForbidden))
	orPanic(q.Abort(ctx, redisq.AbortRequest{Session: "group", Requester: "ana"}))
	fmt.Println(orPanic(q.Wait(ctx, "group", receipt.ID)).State)
	// Output:
	// forbidden: true
	// aborted
}

// An error is final unless the handler asks for a retry, since tools have side effects.
func ExampleRetry() {
	ctx, q, stop := exampleQueue(func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		if run.Attempt == 1 {
			return redisq.Reply{}, redisq.Retry(errors.New("the model is overloaded"))
		}
		return redisq.Reply{Text: "Done."}, nil
	})
	defer stop()

	receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "plan my trip"}))
	outcome := orPanic(q.Wait(ctx, "tg:42", receipt.ID))
	fmt.Println(outcome.State, "in attempt", outcome.Attempt)
	// Output: completed in attempt 2
}

// The conversation is kept in Redis, so the next turn can run on any worker.
func ExampleRun_Save() {
	ctx, q, stop := exampleQueue(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		saved, err := run.Load(ctx, "conversation")
		if err != nil {
			return redisq.Reply{}, redisq.Retry(err)
		}
		conversation, added := string(saved.Data), []string{}
		for _, input := range run.Inputs() {
			if !saved.Contains(input) { // an earlier attempt may have saved it
				conversation += input.Text + "\n"
				added = append(added, input.IDs...)
			}
		}
		return redisq.Reply{Text: conversation}, run.Save(ctx, "conversation", []byte(conversation), added...)
	})
	defer stop()

	var outcome redisq.Status
	for _, text := range []string{"I am Ana", "who am I?"} {
		receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: text}))
		outcome = orPanic(q.Wait(ctx, "tg:42", receipt.ID))
	}
	fmt.Print(outcome.Reply.Text)
	// Output:
	// I am Ana
	// who am I?
}

// A run hands part of its work to another session, on the subagent lane.
func ExampleRun_SendChild() {
	ctx, q, stop := exampleQueue(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		if run.Lane == redisq.LaneSubagent {
			return redisq.Reply{Text: "three hotels"}, nil
		}
		child, err := run.SendChild(ctx, redisq.Message{Session: run.Session + ":search", Text: "find hotels"})
		if err != nil {
			return redisq.Reply{}, err
		}
		found, err := run.Await(ctx, child)
		if err != nil || found.State != redisq.Completed {
			return redisq.Reply{Text: "The search did not finish."}, err
		}
		return redisq.Reply{Text: "I found " + found.Reply.Text + "."}, nil
	})
	defer stop()

	receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "plan my trip"}))
	fmt.Println(orPanic(q.Wait(ctx, "tg:42", receipt.ID)).Reply.Text)
	// Output: I found three hotels.
}

// A reply waits in its destination's outbox, so it reaches the chat even if the sending gateway is gone.
func ExampleQueue_Deliver() {
	ctx, q, stop := exampleQueue(func(context.Context, *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{Text: "Take the night train."}, nil
	})
	defer stop()

	orPanic(q.Send(ctx, redisq.Message{
		Session: "tg:42", Text: "plan my trip", Route: redisq.Route{Channel: "telegram", To: "42"}, Deliver: "chat",
	}))

	ctx, delivered := context.WithCancel(ctx)
	defer delivered()
	err := q.Deliver(ctx, "chat", redisq.DeliveryConfig{}, func(_ context.Context, d redisq.Delivery) (memo string, err error) {
		fmt.Printf("to %s %s: %s\n", d.Route.Channel, d.Route.To, d.Reply.Text)
		delivered()
		return "", nil
	})
	if err != nil {
		panic(err)
	}
	// Output: to telegram 42: Take the night train.
}
