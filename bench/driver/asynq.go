package driver

import (
	"context"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// openAsynq reads these settings: loops (servers that share the concurrency, since each
// fetches one task at a time), pollMicros, pipeline (go-redis's automatic pipelining) and keep.
func openAsynq(_ context.Context, o Options, handle handler) (queue, error) {
	connect := func() (redis.UniversalClient, error) {
		rdb := redis.NewClient(&redis.Options{Addr: o.Redis[0], PoolSize: 128})
		if o.Settings["pipeline"] == 1 {
			return rdb.AutoPipeline()
		}
		return rdb, nil
	}
	sending, err := connect()
	if err != nil {
		return queue{}, err
	}
	working, err := connect()
	if err != nil {
		return queue{}, err
	}
	loops := min(o.Settings["loops"], o.Concurrency)
	for range loops {
		server := asynq.NewServerFromRedisClient(working, asynq.Config{
			Concurrency:       o.Concurrency / loops,
			TaskCheckInterval: time.Duration(o.Settings["pollMicros"]) * time.Microsecond,
			LogLevel:          asynq.WarnLevel,
		})
		err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
			id, _ := asynq.GetTaskID(ctx)
			handle(id, len(task.Payload()))
			return nil
		}))
		if err != nil {
			return queue{}, err
		}
	}
	client, inspector := asynq.NewClientFromRedisClient(sending), asynq.NewInspector(asynq.RedisClientOpt{Addr: o.Redis[0]})
	payload, retention := []byte(Text(o.Bytes)), asynq.Retention(time.Duration(o.Settings["keep"])*24*time.Hour)
	return queue{
		send: func(ctx context.Context, session, id string) error {
			_, err := client.EnqueueContext(ctx, asynq.NewTask(session, payload), asynq.TaskID(id), retention)
			return err
		},
		unfinished: func(context.Context) (int, error) {
			info, err := inspector.GetQueueInfo("default")
			if err != nil {
				return 0, err
			}
			return info.Size - info.Completed, nil
		},
	}, nil
}
