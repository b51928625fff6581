package driver

import (
	"context"
	"log"
	"log/slog"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// Lane is the lane of every message.
const Lane = "main"

// Followup gives each message a turn of its own at once, which is the work that the peers do.
var Followup = modes.Settings{Mode: modes.Followup, Debounce: new(time.Duration), Cap: 10_000}

// A Laneq is a queue with connections of its own, as a separate process would have.
type Laneq struct {
	*redisq.Queue
	rdb redis.UniversalClient
}

// OpenLaneq leaves everything at its default but the queue settings and, if positive, the lane's limit.
func OpenLaneq(ctx context.Context, addrs []string, settings modes.Settings, limit int) (*Laneq, error) {
	config := redisq.Config{
		Policy: modes.Policy{Global: settings},
		// A backlog made on purpose would print a "queued for" notice per message.
		Logger: slog.New(slog.NewTextHandler(log.Writer(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if limit > 0 {
		config.Lanes = map[string]redisq.LaneConfig{Lane: {Limit: limit}}
	}
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs})
	q, err := redisq.Open(ctx, rdb, config)
	if err != nil {
		_ = rdb.Close()
		return nil, err
	}
	return &Laneq{q, rdb}, nil
}

// Close closes the queue and its connections.
func (q *Laneq) Close() {
	_ = q.Queue.Close()
	_ = q.rdb.Close()
}

// Sender sends the same text under any session and id.
func (q *Laneq) Sender(text string) func(ctx context.Context, session, id string) error {
	return func(ctx context.Context, session, id string) error {
		_, err := q.Send(ctx, redisq.Message{Session: session, ID: id, Text: text})
		return err
	}
}

// Unfinished counts the messages that have no final state yet.
func (q *Laneq) Unfinished(ctx context.Context) (int, error) {
	lane, err := q.Lane(ctx, Lane)
	return lane.Depth, err
}

// notCompleted also counts a message that ended badly, so that a failure never passes for work done.
func (q *Laneq) notCompleted(ctx context.Context) (int, error) {
	totals, err := q.Totals(ctx)
	return int(totals["accepted"] - totals[string(redisq.Completed)]), err
}

// openLaneq reads these settings: handlers (the lane's limit), steer (the default mode and
// cap, with a handler that has one boundary), debounceMs, and deltas and deltaMs for streaming.
func openLaneq(ctx context.Context, o Options, handle handler) (queue, error) {
	settings := Followup
	if o.Settings["steer"] == 1 {
		settings = modes.Settings{}
	}
	settings.Debounce = new(time.Duration(o.Settings["debounceMs"]) * time.Millisecond)
	sending, err := OpenLaneq(ctx, o.Redis, settings, o.Settings["handlers"])
	if err != nil {
		return queue{}, err
	}
	return queue{sending.Sender(Text(o.Bytes)), sending.notCompleted, sending.loggedRuns}, startLaneqWorker(ctx, o, settings, laneqHandler(o.Settings, handle))
}

// startLaneqWorker works until the driver ends, unless the driver only sends.
func startLaneqWorker(ctx context.Context, o Options, settings modes.Settings, handler redisq.Handler) error {
	if o.Concurrency == 0 {
		return nil
	}
	working, err := OpenLaneq(ctx, o.Redis, settings, 0)
	if err != nil {
		return err
	}
	go func() {
		if err := working.Work(ctx, redisq.WorkerConfig{Concurrency: o.Concurrency}, handler); err != nil {
			log.Fatal("laneq: work: ", err)
		}
	}()
	return nil
}

func laneqHandler(settings map[string]int, handle handler) redisq.Handler {
	steer, deltas, pause := settings["steer"] == 1, settings["deltas"], time.Duration(settings["deltaMs"])*time.Millisecond
	handleAll := func(messages []redisq.Message) {
		for _, message := range messages {
			handle(message.ID, len(message.Text))
		}
	}
	return func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		handleAll(run.Messages)
		for range deltas {
			time.Sleep(pause)
			// Each word is the time of its writing, so that a reader can tell how late it is.
			run.Write(strconv.FormatInt(time.Now().UnixMilli(), 10) + " ")
		}
		if !steer {
			return redisq.Reply{}, nil
		}
		steers, err := run.TakeSteering(ctx)
		handleAll(steers)
		return redisq.Reply{}, err
	}
}
