package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/laneq/laneq/redisq"
)

// The second model call fails here, as if its worker had died. The next attempt keeps the first answer.
func ExampleRun_Converse() {
	modelCalled, steered := make(chan struct{}, 3), make(chan struct{})
	ctx, q, stop := exampleQueue(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, run.Converse(ctx, 64<<10, func(_ context.Context, past []redisq.Exchange, input string, write func(string)) error {
			fmt.Printf("attempt %d: %q after %q\n", run.Attempt, input, past)
			modelCalled <- struct{}{}
			<-steered
			write(strings.ToUpper(input))
			if len(past) == 1 && run.Attempt == 1 {
				return redisq.Retry(errors.New("the model broke off"))
			}
			return nil
		})
	})
	defer stop()

	receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "plan my trip"}))
	<-modelCalled
	orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: "by train"}))
	close(steered)
	fmt.Printf("%q\n", orPanic(q.Wait(ctx, "tg:42", receipt.ID)).Reply.Segments)
	// Output:
	// attempt 1: "plan my trip" after []
	// attempt 1: "by train" after [{"plan my trip" "PLAN MY TRIP"}]
	// attempt 2: "by train" after [{"plan my trip" "PLAN MY TRIP"}]
	// ["PLAN MY TRIP" "BY TRAIN"]
}

// The past is bounded, and an input that got no answer stays out of it.
func ExampleRun_Converse_past() {
	ctx, q, stop := exampleQueue(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{}, run.Converse(ctx, 12, func(_ context.Context, past []redisq.Exchange, input string, write func(string)) error {
			fmt.Print(past, " ", input, ": ")
			if input != "hush" {
				write("ok")
			}
			return nil
		})
	})
	defer stop()

	for _, text := range []string{"one", "hush", "two", "three", "four"} {
		receipt := orPanic(q.Send(ctx, redisq.Message{Session: "tg:42", Text: text}))
		outcome := orPanic(q.Wait(ctx, "tg:42", receipt.ID))
		fmt.Println(outcome.Reply.Text + outcome.Reason)
	}
	// Output:
	// [] one: ok
	// [{one ok}] hush: empty_reply
	// [{one ok}] two: ok
	// [{one ok} {two ok}] three: ok
	// [{two ok} {three ok}] four: ok
}
