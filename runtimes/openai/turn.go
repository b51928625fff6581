package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/setback"
)

const (
	storeName = "openai"

	// repeats is how often a failed model call is made again within one attempt.
	repeats = 2

	unfinishedResult = "Error: the run was stopped before this call returned. It may or may not have taken effect."
	// withoutText stands for a message of only data, since providers refuse empty content.
	withoutText = "[A message without text.]"
)

// turn is one attempt of a run.
type turn struct {
	*Runtime
	run     *redisq.Run
	history conversation
	// unsavedIDs are the messages in history that the store does not hold yet.
	// They are saved with the model's response, so a message that the provider
	// refuses never enters the conversation.
	unsavedIDs []string
	// segmentHasText means that the next answer needs a paragraph break before it.
	segmentHasText bool
}

func (t *turn) play(ctx context.Context) error {
	if err := t.resume(ctx); err != nil {
		return err
	}
	err := t.converse(ctx)
	if err != nil && ctx.Err() != nil && !runsAgain(ctx) {
		// The user saw these messages and this much of the answer, so the model should too.
		if err := t.save(ctx); err != nil {
			t.cfg.Logger.Warn("the stopped turn is missing from its conversation", "session", t.run.Session, "error", err)
		}
	}
	return err
}

// runsAgain reports whether the attempt was cancelled so that another can take over.
func runsAgain(ctx context.Context) bool {
	cause := context.Cause(ctx)
	return errors.Is(cause, redisq.ErrShutdown) || errors.Is(cause, redisq.ErrFenced)
}

// resume loads the conversation and adds the inputs that it lacks.
func (t *turn) resume(ctx context.Context) error {
	saved, err := t.run.Load(context.WithoutCancel(ctx), storeName)
	if err != nil {
		return err
	}
	if len(saved.Data) > 0 {
		if err := json.Unmarshal(saved.Data, &t.history); err != nil {
			return fmt.Errorf("the stored conversation is unreadable: %w", err)
		}
	}
	t.history.begin(t.run.ID)
	// A retry voids the earlier attempt's text, so what is not asked again is said again.
	for _, m := range t.history.Current {
		if m.Role == roleAssistant {
			t.writer()(m.Content)
		}
	}
	for _, input := range t.run.Inputs() {
		if !saved.Contains(input) {
			t.hear(input)
		}
	}
	return nil
}

func (t *turn) converse(ctx context.Context) error {
	for {
		if !t.history.answered() {
			if err := t.step(ctx); err != nil {
				return err
			}
		}
		steers, err := t.run.TakeSteering(ctx)
		if err != nil {
			return err
		}
		for _, steer := range steers {
			t.hear(steer.Input())
			t.segmentHasText = false
		}
		if t.history.answered() {
			return nil
		}
	}
}

func (t *turn) hear(input redisq.Input) {
	t.history.add(message{Role: roleUser, Content: cmp.Or(input.Text, withoutText)})
	t.unsavedIDs = append(t.unsavedIDs, input.IDs...)
}

// step goes from one boundary to the next: a model call and its whole tool batch.
func (t *turn) step(ctx context.Context) error {
	response, err := t.ask(ctx)
	if err != nil {
		if ctx.Err() != nil && response.Content != "" {
			t.history.add(message{Role: roleAssistant, Content: response.Content})
		}
		return err
	}
	calls := response.ToolCalls
	if len(calls) > 0 && t.history.toolRounds() >= t.cfg.MaxToolRounds {
		return fmt.Errorf("the model still had no answer after %d rounds of tool calls", t.cfg.MaxToolRounds)
	}
	response.ToolCalls = wellFormed(calls)
	t.history.add(response)
	firstResult := len(t.history.Current)
	for _, call := range calls {
		t.history.add(message{Role: roleTool, ToolCallID: call.ID, Content: unfinishedResult})
	}
	// Saving before each tool keeps a later attempt from blindly repeating its effects.
	for i, call := range calls {
		if err := t.save(ctx); err != nil {
			return err
		}
		result, err := t.useTool(ctx, call.Function)
		if err != nil {
			return err
		}
		t.history.Current[firstResult+i].Content = result
	}
	return t.save(ctx)
}

// useTool fails only if the run was stopped. A tool's own failure is a result for the model.
func (t *turn) useTool(ctx context.Context, f function) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	t.run.Tool(f.Name, "start")
	t.run.Progress(redisq.ActivityTool)
	result, err := t.tools.call(ctx, f)
	switch {
	case err == nil:
		t.run.Tool(f.Name, "end")
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	default:
		t.run.Tool(f.Name, "error")
		result = "Error: " + err.Error()
	}
	return shorten(result), nil
}

// ask calls the model, and decides what each kind of failure means for the run.
func (t *turn) ask(ctx context.Context) (message, error) {
	t.history.trim(t.cfg.HistoryBytes)
	for failures := 0; ; {
		write := t.writer()
		t.run.Progress(redisq.ActivityModel)
		response, err := t.model.complete(ctx, t.history.messages(), t.tools.definitions(), func(text string) {
			write(text)
			t.run.Progress(redisq.ActivityModel)
		})
		refusal, refused := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			return response, nil
		case ctx.Err() != nil:
			return response, context.Cause(ctx)
		case refused && refusal.tooLong() && t.history.trim(t.history.size()/2),
			refused && refusal.ofContent() && t.history.withdrawUnreadResults():
			continue
		case refused && !refusal.temporary(), errors.Is(err, errRunaway):
			return response, err
		case refused && refusal.status == http.StatusTooManyRequests && (refusal.retryAfter > 0 || failures == repeats):
			return response, setback.RateLimited(ctx, t.run, err, refusal.retryAfter)
		case response.Content != "" || failures == repeats:
			// Only a new attempt can take back text that readers have seen.
			return response, redisq.Retry(err)
		}
		t.cfg.Logger.Warn("repeating a failed model call", "session", t.run.Session, "error", err)
		select {
		case <-ctx.Done():
			return response, context.Cause(ctx)
		case <-time.After(t.cfg.RetryBackoff << failures):
			failures++
		}
	}
}

// writer returns a function that streams one response of the model.
func (t *turn) writer() func(string) {
	needsBreak := t.segmentHasText
	return func(text string) {
		if text == "" {
			return
		}
		if needsBreak {
			text, needsBreak = "\n\n"+text, false
		}
		t.segmentHasText = true
		t.run.Write(text)
	}
}

// save outlives the run's context: what has happened is recorded even during an abort.
func (t *turn) save(ctx context.Context) error {
	t.history.trim(t.cfg.HistoryBytes)
	data, err := json.Marshal(t.history)
	if err != nil {
		return err
	}
	if err := t.run.Save(context.WithoutCancel(ctx), storeName, data, t.unsavedIDs...); err != nil {
		return fmt.Errorf("saving the conversation: %w", err)
	}
	t.unsavedIDs = nil
	return nil
}
