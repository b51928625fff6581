// Package format1 migrates a queue from the first stored format. Nothing else knows that format.
//
// Each step reads a page of old data, and in one script writes its conversion and deletes it. So any process can carry
// on from whatever is left, and Redis needs little more memory meanwhile. The ledger's field "migrating" is new with
// each step, which applies only if that is as the last step left it.
package format1

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/locks"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

const (
	// lockTime is how long the others wait for a process that died while it migrated.
	lockTime     = 3 * time.Second
	pollInterval = 100 * time.Millisecond
	// A step takes a batch of sessions or deliveries, and a page of each key of a session.
	batch = "64"
	page  = 32
)

// Pending returns the count of shards of a namespace's queue if it has yet to be migrated, or to be finished. Otherwise it returns zero.
func Pending(ctx context.Context, rdb redis.UniversalClient, ledger string) (shards int, err error) {
	fields, err := rdb.HMGet(ctx, ledger, "format", "migrating").Result()
	if err != nil {
		return 0, store.Unavailable(ctx, err)
	}
	stored, _ := fields[0].(string)
	if format := tokens(stored); format.int() == 1 || fields[1] != nil {
		return int(format.int()), nil
	}
	return 0, nil
}

// Migrate returns once the store's queue is not in format 1, be it by this process's work or another's.
// It leaves alone a queue with another count of shards.
func Migrate(ctx context.Context, rdb redis.UniversalClient, st *store.Store, log *slog.Logger) error {
	var lock *locks.Lease
	for waited := false; ; {
		if shards, err := Pending(ctx, rdb, st.Shards[0].Ledger); shards != len(st.Shards) {
			return err
		}
		var err error
		if lock == nil || lock.Context().Err() != nil {
			if err := newShard(st.Shards[0], log).refuseLiveWorkers(ctx); err != nil {
				return err
			}
			lock, err = locks.Obtain(ctx, rdb, lockTime, func(string) []string { return []string{st.JobKey("migration")} })
			if err == nil {
				defer lock.Abandon()
			}
		}
		switch {
		case errors.Is(err, redislock.ErrNotObtained):
			if !waited {
				log.Info("waiting for another process to migrate the queue from format 1")
			}
			if waited = true; !timing.Sleep(ctx, pollInterval) {
				return ctx.Err()
			}
		case err != nil:
			return store.Unavailable(ctx, err)
		default:
			if err := migrate(ctx, st, log); !errors.Is(err, store.ErrOvertaken) {
				return err
			}
		}
	}
}

// migrate fences the first shard first and opens it last, since that is the one which a starting process looks at.
func migrate(ctx context.Context, st *store.Store, log *slog.Logger) error {
	log.Info("migrating the queue from format 1")
	began := time.Now()
	var shards []*shard
	for _, stored := range st.Shards {
		s := newShard(stored, log)
		if err := s.fence(ctx); err != nil {
			return err
		}
		if s.step != "" {
			shards = append(shards, s)
		}
	}
	converting, groupCtx := errgroup.WithContext(ctx)
	converting.SetLimit(4)
	for _, s := range shards {
		converting.Go(func() error { return s.convert(groupCtx) })
	}
	if err := converting.Wait(); err != nil {
		return fmt.Errorf("migrating the queue from format 1: %w", err)
	}
	for _, s := range slices.Backward(shards) {
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	log.Info("the queue is migrated", "took", time.Since(began).Round(time.Millisecond).String())
	return nil
}

// A shard is one that is being migrated.
type shard struct {
	*store.Shard
	log *slog.Logger
	// old starts the keys of format 1.
	old string
	// step is the ledger's "migrating", as last seen.
	step string
}

func newShard(s *store.Shard, log *slog.Logger) *shard {
	return &shard{Shard: s, log: log, old: strings.TrimSuffix(s.Ledger, "ledger")}
}

type commands = [][]string

func (s *shard) read(ctx context.Context, reads ...[]string) ([]transport.Result, error) {
	groups, err := s.ReadAnyFormat(ctx, reads)
	if err != nil {
		return nil, err
	}
	return groups[0], nil
}

// readEach runs some reads for each of the names, or for as many of the first as fit in a reply.
func (s *shard) readEach(ctx context.Context, names []string, reads func(name string) commands) ([][]transport.Result, error) {
	groups := make([]commands, len(names))
	for i, name := range names {
		groups[i] = reads(name)
	}
	return s.ReadAnyFormat(ctx, groups...)
}

func (s *shard) readWorkers(ctx context.Context, workers []string) ([][]transport.Result, error) {
	return s.readEach(ctx, workers, func(token string) commands {
		return commands{{"PTTL", s.old + "lease:" + token}, {"ZSCORE", s.old + "workers", token}, {"HGET", s.old + "profiles", token}}
	})
}

func (s *shard) refuseLiveWorkers(ctx context.Context) error {
	listed, err := s.read(ctx, []string{"HGET", s.Ledger, "migrating"}, []string{"ZREVRANGE", s.old + "workers", "0", batch})
	if err != nil || listed[0].First() != "" {
		return err
	}
	workers, err := s.readWorkers(ctx, listed[1].Items)
	var names []string
	for _, worker := range workers {
		if number(worker[0].First()) > 0 {
			var profile struct{ Name string }
			_ = json.Unmarshal([]byte(worker[2].First()), &profile) // it is refused even without a name
			names = append(names, strconv.Quote(profile.Name))
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("%w: it is in format 1, and cannot be migrated while these workers of that format have a lease: %s. "+
			"Stop them; the lease of one that was killed runs out by itself", transport.ErrFormat, strings.Join(names, ", "))
	}
	return err
}

// fence has every later call of an old process refused. Those cache the format for as long as the stamp stays the same.
func (s *shard) fence(ctx context.Context) error {
	ledger, err := s.read(ctx, []string{"HGET", s.Ledger, "format"}, []string{"HGET", s.Ledger, "migrating"})
	if err != nil {
		return err
	}
	format := ledger[0].First()
	if s.step = ledger[1].First(); number(strings.Split(format, " ")[0]) > 1 {
		return nil
	}
	s.step = rand.Text()
	im := s.NewImport("format", format)
	im.Format()
	im.Add("HSET", s.Ledger, "stamp", s.step, "migrating", s.step)
	return im.Commit(ctx)
}

// A phase converts what its listing gives, until that is nothing.
type phase struct {
	listing []string
	convert func(ctx context.Context, im *store.Import, listed []string) error
}

func (s *shard) convert(ctx context.Context) error {
	for _, p := range []phase{
		{[]string{"ZRANGE", s.old + "workers", "0", batch}, s.convertWorkers},
		{[]string{"HGET", s.Ledger, "fence"}, s.convertLedger},
		{[]string{"ZRANGEBYSCORE", s.old + "ready", "0", "+inf", "LIMIT", "0", batch}, s.convertSessions},
		{[]string{"HRANDFIELD", s.old + "sessions", batch}, s.convertSessions},
		{[]string{"HRANDFIELD", s.old + "outbox", batch}, s.convertOutbox},
		{[]string{"ZRANGE", s.old + "deliveries", "0", batch, "WITHSCORES"}, s.convertDueTimes},
		{[]string{"ZRANGE", s.old + "dead", "0", "0"}, s.keepIndex("dead")},
		{[]string{"ZRANGE", s.old + "tasks", "0", "0"}, s.keepIndex("tasks")},
	} {
		for {
			listed, err := s.read(ctx, p.listing)
			if err != nil {
				return err
			}
			if listed[0].First() == "" {
				break
			}
			if err := s.commit(ctx, func(im *store.Import) error { return p.convert(ctx, im, listed[0].Items) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// open removes the old indexes, and lets the shard serve.
func (s *shard) open(ctx context.Context) error {
	im := s.NewImport("migrating", s.step)
	for index := range strings.FieldsSeq("ready tenants timers locks profiles signals tidy orphans outbox_order set_aside") {
		im.Add("UNLINK", s.old+index)
	}
	im.Add("HDEL", s.Ledger, "migrating")
	return im.Commit(ctx)
}

func (s *shard) commit(ctx context.Context, write func(*store.Import) error) error {
	im := s.NewImport("migrating", s.step)
	s.step = rand.Text()
	im.Add("HSET", s.Ledger, "migrating", s.step)
	if err := write(im); err != nil {
		return err
	}
	return im.Commit(ctx)
}

// convertWorkers ends the lease of any that started just before the fence. Its runs wait until that lease would have run out.
func (s *shard) convertWorkers(ctx context.Context, im *store.Import, listed []string) error {
	workers, err := s.readWorkers(ctx, listed)
	for i, worker := range workers {
		im.Worker(listed[i], max(s.Now()+number(worker[0].First()), number(worker[1].First())))
		im.Add("DEL", s.old+"lease:"+listed[i])
		im.Add("ZREM", s.old+"workers", listed[i])
	}
	return err
}

func (s *shard) keepIndex(name string) func(context.Context, *store.Import, []string) error {
	return func(_ context.Context, im *store.Import, _ []string) error {
		im.Index(name, s.old+name)
		return nil
	}
}
