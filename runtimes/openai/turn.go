package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
	"github.com/laneq/laneq/runtimes/internal/truncation"
)

const (
	storeName = "openai"

	unstartedResult  = "Error: the run was stopped before this call began. It has not taken effect."
	unfinishedResult = "Error: the run was stopped before this call returned. " + mayHaveRun
)

// turn is one attempt of a run.
type turn struct {
	*Runtime
	run     *redisq.Run
	history conversation
	// unsavedIDs are the messages in history that the store does not hold yet. They are saved with
	// the model's response, so a message that the provider refuses never enters the conversation.
	unsavedIDs []string
	// segmentHasText means that the next answer needs a paragraph break before it.
	segmentHasText bool
}

func (t *turn) play(ctx context.Context) (redisq.Reply, error) {
	if err := t.resume(ctx); err != nil {
		return redisq.Reply{}, err
	}
	if err := t.converse(ctx); err != nil {
		t.recordUnanswered(ctx, failureOf(err))
		return redisq.Reply{}, t.verdict(ctx, err)
	}
	if slices.ContainsFunc(t.history.current(), func(m message) bool { return m.Truncated }) {
		return redisq.Reply{Data: json.RawMessage(truncation.Data)}, nil
	}
	return redisq.Reply{}, nil
}

// resume loads the conversation and adds the inputs that it lacks.
func (t *turn) resume(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	saved, err := t.run.Load(ctx, storeName)
	if err != nil {
		return err
	}
	if t.history, err = openConversation(saved.Data, t.run.ID); err != nil {
		const aside = storeName + ".unreadable"
		t.cfg.Logger.Error("starting afresh, since the stored conversation is unreadable", "session", t.run.Session, "kept_as", aside, "error", err)
		if err := t.run.Save(ctx, aside, saved.Data); err != nil {
			return err
		}
		saved = redisq.Saved{}
	}
	// A retry voids the earlier attempt's text, so what is not asked again is said again.
	for _, m := range t.history.current() {
		if m.Role == roleAssistant {
			t.writer()(m.Content)
			t.noteTruncation(m)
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
	t.history.add(message{Role: roleUser, Content: cmp.Or(input.Text, modes.WithoutText)})
	t.unsavedIDs = append(t.unsavedIDs, input.IDs...)
}

// step goes from one boundary to the next: a model call and its whole tool batch.
func (t *turn) step(ctx context.Context) error {
	response, err := t.ask(ctx)
	if err != nil {
		if errors.Is(err, context.Cause(ctx)) && response.Content != "" {
			t.history.add(response)
		}
		return err
	}
	t.noteTruncation(response)
	calls := response.ToolCalls
	if len(calls) > 0 && t.history.toolRounds() >= t.cfg.MaxToolRounds {
		return reason.ToolLimit.Because(fmt.Errorf("the model still had no answer after %d rounds of tool calls", t.cfg.MaxToolRounds))
	}
	response.ToolCalls = wellFormed(calls)
	t.history.add(response)
	for _, call := range calls {
		t.history.add(message{Role: roleTool, ToolCallID: call.ID, Content: unstartedResult})
	}
	results := t.history.messages[len(t.history.messages)-len(calls):]
	for i, call := range calls {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// Saving before each tool keeps a later attempt from blindly repeating its effects.
		results[i].Content = unfinishedResult
		if err := t.save(ctx); err != nil {
			return err
		}
		result, err := t.useTool(ctx, call.Function)
		if err != nil {
			return err
		}
		results[i].Content = result
	}
	return t.save(ctx)
}

// useTool fails only if the run was stopped. A tool's own failure is a result for the model.
func (t *turn) useTool(ctx context.Context, f function) (string, error) {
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

// recordUnanswered saves what the next turn should know of an attempt that was stopped, or has failed.
func (t *turn) recordUnanswered(ctx context.Context, f failure) {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, redisq.ErrFenced):
		return
	case errors.Is(cause, redisq.ErrShutdown):
		// Another attempt takes over. It asks again for a half answer, but must not lose a tool's result.
		if last := len(t.history.messages) - 1; t.history.messages[last].Role != roleTool {
			return
		}
	case f.code == reason.ContentFilter && f.symptom == silent:
		// A note takes the messages' place, so that the next turn knows that this one went unanswered.
		t.history = t.history.with(max(t.history.lastResponse()+1, t.history.start), len(t.history.messages), func(m *message) {
			if m.Role == roleUser {
				m.Content = refusedMessage
			}
		})
	case cause != nil, f.code == reason.EmptyReply, f.code == reason.OutputLimit:
		// The user saw these messages and this much of the answer, so the model should too.
	default:
		return
	}
	if err := t.save(ctx); err != nil {
		t.cfg.Logger.Warn("an unanswered turn is missing from its conversation", "session", t.run.Session, "error", err)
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

// noteTruncation tells the user, and not the model, which might take up the habit.
func (t *turn) noteTruncation(response message) {
	if response.Truncated {
		t.run.Write(truncation.Notice)
	}
}

// save outlives the run's context: what has happened is recorded even during an abort.
func (t *turn) save(ctx context.Context) error {
	data, err := t.history.trimmed(t.cfg.HistoryBytes).encode()
	if err != nil {
		return err
	}
	if err := t.run.Save(context.WithoutCancel(ctx), storeName, data, t.unsavedIDs...); err != nil {
		return fmt.Errorf("saving the conversation: %w", err)
	}
	t.unsavedIDs = nil
	return nil
}
