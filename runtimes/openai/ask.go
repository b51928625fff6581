package openai

import (
	"context"
	"errors"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/reason"
	"github.com/laneq/laneq/runtimes/internal/setback"
)

const (
	// repeats is how often a model call that may work later is made again within one attempt.
	repeats = 2
	// longestRepeatPause bounds the Retry-After that a run waits out while it holds its slot.
	longestRepeatPause = 30 * time.Second
	// lastAttempt is the one whose failure is final, unless the worker allows more.
	lastAttempt = 3
)

// ask gets the model's next response, from the fullest view of the conversation that the server accepts.
// With an error it returns the text that readers have seen.
func (t *turn) ask(ctx context.Context) (message, error) {
	usual, retrials := t.history.trimmed(t.cfg.HistoryBytes).views()
	for _, fuller := range retrials {
		if response, err := t.try(ctx, fuller, repeats); symptomIn(response, err) == unrelated {
			return response, err
		}
	}
	response, err := t.try(ctx, usual, repeats)
	if !t.suspects(symptomIn(response, err)) {
		return response, err
	}
	cause, allowed := failureOf(err), repeats
	if cause.symptom == crashed {
		allowed = 0 // the server may be down, and the next view is repeat enough
	}
	for _, fallback := range usual.fallbacks(cause.code) {
		response, err = t.try(ctx, fallback, allowed)
		// A chance failure of another kind must not cost more of the conversation.
		if s := symptomIn(response, err); !t.suspects(s) || s == silent && cause.symptom != silent {
			break
		}
	}
	if err == nil {
		t.cfg.Logger.Warn("the model's server accepted only a reduced conversation", "session", t.run.Session, "error", cause.detail)
	}
	return response, err
}

// symptomIn returns unrelated for a call that has worked, or has failed after its first text.
func symptomIn(response message, err error) symptom {
	if response.Content != "" {
		return unrelated
	}
	return failureOf(err).symptom
}

// suspects reports whether a symptom is enough to blame the conversation. Those that mostly have other causes must persist.
func (t *turn) suspects(s symptom) bool {
	return s == refused || s == crashed && t.run.Attempt >= lastAttempt || s == silent && t.history.followsUnanswered()
}

// try calls the model with a view, which becomes the run's history if the model responds.
// It repeats a call that may work later, as often as allowed.
func (t *turn) try(ctx context.Context, view conversation, allowed int) (message, error) {
	for failures := 0; ; failures++ {
		write := t.writer()
		t.run.Progress(redisq.ActivityModel)
		response, err := t.model.complete(ctx, view.messages, t.tools.definitions(), func(text string) {
			write(text)
			t.run.Progress(redisq.ActivityModel)
		})
		if err == nil || ctx.Err() != nil && response.Content != "" {
			t.history = view
		}
		if err != nil && ctx.Err() != nil {
			return response, context.Cause(ctx)
		}
		f := failureOf(err)
		mayPass := f.code == reason.Unavailable || f.code == reason.RateLimited && f.retryAfter == 0
		// Only a new attempt can take back text that readers have seen.
		if !mayPass || failures == allowed || response.Content != "" {
			return response, err
		}
		t.cfg.Logger.Warn("repeating a failed model call", "session", t.run.Session, "error", err)
		select {
		case <-ctx.Done():
			return response, context.Cause(ctx)
		case <-time.After(max(t.cfg.RetryBackoff<<failures, min(f.retryAfter, longestRepeatPause))):
		}
	}
}

// verdict says what a failed call means for the run.
func (t *turn) verdict(ctx context.Context, err error) error {
	f, failed := errors.AsType[*failure](err)
	switch {
	case !failed:
		return err
	case f.code == reason.RateLimited:
		return setback.RateLimited(ctx, t.run, f, f.retryAfter)
	case f.code == reason.Unavailable:
		return redisq.Retry(f.code.Because(f))
	}
	return f.code.Because(f)
}
