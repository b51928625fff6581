package redisq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laneq/laneq/modes"
)

// An Exchange is what users said, and what the model answered.
type Exchange struct {
	Input  string `json:"input"`
	Answer string `json:"answer"`
}

// A Model answers input, given the session's earlier exchanges. It passes its answer to write, whole or in pieces.
type Model func(ctx context.Context, past []Exchange, input string, write func(string)) error

const exchangesName = "laneq.exchanges"

var errEmptyReply = errors.New("empty_reply")

type storedExchanges struct {
	Past []Exchange `json:"past"`
	// Answers are the segments of the reply of the run RunID.
	RunID   string   `json:"run_id"`
	Answers []string `json:"answers"`
}

// Converse is the whole of a simple chat handler. It has the model answer the turn and then each batch
// of steers, and saves every exchange in the session's store. A later attempt writes the saved answers
// again and asks only for those that are missing.
//
// The model is given the latest exchanges that fit in pastBytes; older ones are forgotten. Its error
// is returned as it is, and a blank answer is the error "empty_reply". Neither saves the input.
func (r *Run) Converse(ctx context.Context, pastBytes int, model Model) error {
	chat, inputs, err := r.resumeExchanges(ctx)
	for err == nil {
		if len(inputs) > 0 {
			if err := r.exchange(ctx, &chat, inputs, pastBytes, model); err != nil {
				return err
			}
		}
		var steers []Message
		if steers, err = r.TakeSteering(ctx); len(steers) == 0 {
			break
		}
		inputs = nil
		for _, steer := range steers {
			inputs = append(inputs, steer.Input())
		}
	}
	return err
}

// resumeExchanges restores the reply that a retry has voided, and returns the inputs that have no answer yet.
func (r *Run) resumeExchanges(ctx context.Context) (chat storedExchanges, inputs []Input, err error) {
	saved, err := r.Load(ctx, exchangesName)
	if err != nil {
		return chat, nil, err
	}
	if saved.Data != nil {
		if err := json.Unmarshal(saved.Data, &chat); err != nil {
			return chat, nil, fmt.Errorf("the saved exchanges are unreadable: %w", err)
		}
	}
	if chat.RunID != r.ID {
		chat.RunID, chat.Answers = r.ID, nil
	}
	inputs = slices.DeleteFunc(r.Inputs(), saved.Contains)
	for i, answer := range chat.Answers {
		r.Write(answer)
		if i+1 < len(chat.Answers) || len(inputs) > 0 {
			r.NextSegment()
		}
	}
	return chat, inputs, nil
}

func (r *Run) exchange(ctx context.Context, chat *storedExchanges, inputs []Input, pastBytes int, model Model) error {
	var texts, ids []string
	for _, input := range inputs {
		texts, ids = append(texts, cmp.Or(input.Text, modes.WithoutText)), append(ids, input.IDs...)
	}
	input, past := strings.Join(texts, "\n\n"), latest(chat.Past, pastBytes)

	var answer strings.Builder
	r.Progress(ActivityModel)
	err := model(ctx, slices.Clone(past), input, func(text string) {
		answer.WriteString(text)
		r.Write(text)
	})
	if err != nil {
		return err
	}
	if strings.TrimSpace(answer.String()) == "" {
		return errEmptyReply
	}
	chat.Past = append(past, Exchange{input, answer.String()})
	chat.Answers = append(chat.Answers, answer.String())
	data, err := json.Marshal(chat)
	if err != nil {
		return err
	}
	return r.Save(context.WithoutCancel(ctx), exchangesName, data, ids...)
}

// latest returns the newest exchanges that fit in size bytes.
func latest(exchanges []Exchange, size int) []Exchange {
	for i, e := range slices.Backward(exchanges) {
		if size -= len(e.Input) + len(e.Answer); size < 0 {
			return exchanges[i+1:]
		}
	}
	return exchanges
}
