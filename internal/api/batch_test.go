package api_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

func to(session, id client.ID, text string) client.Addressed {
	return client.Addressed{Session: session, ID: id, Text: text}
}

func TestEachMessageOfABatchHasItsOwnResult(t *testing.T) {
	in := serve(t, api.Config{})
	results := must(in.SendBatch(t.Context(), []client.Addressed{
		to("a", "1", "hi"), to("a", "2", ""), to("b", "1", "/queue"), to("a", "1", "hi"), to("a", "3", "more"), to("", "1", "hi"),
	}))
	equal(t, results[0].Message.State, "waiting")
	equal(t, results[1].Problem.Code, "invalid")
	equal(t, results[2].Answer.Command, "queue")
	equal(t, results[3].Message.Duplicate, true)
	equal(t, results[4].Message.ID, "3")
	equal(t, results[5].Problem.Code, "invalid")
}

func TestAFullBatchKeepsEachSessionsOrder(t *testing.T) {
	in := serve(t, api.Config{})
	var batch []client.Addressed
	for i := range client.MaxBatch {
		batch = append(batch, to(client.ID(strconv.Itoa(i%16)), client.ID(strconv.Itoa(i)), "hi"))
	}
	must(in.SendBatch(t.Context(), batch))
	waiting := must(in.Session(t.Context(), "0")).Waiting
	equal(t, len(waiting), 16)
	for i, message := range waiting {
		equal(t, message.ID, strconv.Itoa(16*i))
	}
}

func TestABadBatchStoresNothing(t *testing.T) {
	in := serve(t, api.Config{})
	const good = `{"session":"s","text":"hi"},`
	in.do("POST /v1/messages", `{"messages":[`+strings.Repeat(good, client.MaxBatch)+`{}]}`).wantProblem(t, 422, "invalid", "256")
	in.do("POST /v1/messages", `{"messages":[`+good+`{"txet":"hi"}]}`).wantProblem(t, 422, "invalid", "messages.1.txet")
	equal(t, must(in.Session(t.Context(), "s")).WaitingCount, 0)
}

func TestNothingOvertakesASendThatMustBeRepeated(t *testing.T) {
	q := testredis.Open(t, redisq.Config{})
	in := serve(t, api.Config{Queue: q, Send: func(ctx context.Context, m redisq.Message) (redisq.Receipt, error) {
		if m.Text == "lost" {
			return redisq.Receipt{}, redisq.ErrUnavailable
		}
		return q.Send(ctx, m)
	}})
	results := must(in.SendBatch(t.Context(), []client.Addressed{to("a", "1", "lost"), to("a", "2", "hi"), to("b", "1", "hi")}))
	equal(t, []string{results[1].Problem.Code, results[2].Message.State}, []string{"unavailable", "waiting"})
	_, err := q.Lookup(t.Context(), "a", "2")
	equal(t, errors.Is(err, redisq.ErrNotFound), true)
}
