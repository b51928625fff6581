package reason_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

func TestTheGatewayGetsTheCodeAndTheLogGetsTheDetail(t *testing.T) {
	detail := errors.New("the provider's own words")
	for _, c := range []struct {
		err      error
		reason   string
		attempts int
	}{
		{detail, "agent_error", 1},
		{fmt.Errorf("asking: %w", reason.ContentFilter.Because(detail)), "content_filter", 1},
		{reason.QuotaExceeded.Because(reason.RateLimited.Because(detail)), "quota_exceeded", 1},
		{errors.Join(detail, redisq.ErrTooLarge), "too_large", 1},
		{redisq.Retry(reason.OfStatus(503).Because(detail)), "unavailable", 3},
	} {
		t.Run(c.reason, func(t *testing.T) {
			var log strings.Builder
			logger := slog.New(slog.NewTextHandler(&log, nil))
			q := redisqtest.Open(t, redisq.Config{})
			stop := redisqtest.Work(t, q, redisq.WorkerConfig{RetryBackoff: time.Millisecond}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
				return redisq.Reply{}, reason.Report(ctx, logger, run, c.err)
			})
			if _, err := q.Send(t.Context(), redisq.Message{Session: "s", ID: "a", Text: "a"}); err != nil {
				t.Fatal(err)
			}
			status, err := q.Wait(t.Context(), "s", "a")
			if err != nil || status.State != redisq.Failed || status.Reason != c.reason || status.Attempt != c.attempts {
				t.Errorf("got %+v, %v", status, err)
			}
			stop()
			if logged := strings.Count(log.String(), detail.Error()); logged != c.attempts {
				t.Errorf("the detail is in the log %d times:\n%s", logged, &log)
			}
		})
	}
}
