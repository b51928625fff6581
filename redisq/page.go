package redisq

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
	// maxPageScan bounds the names that one page looks at, however few of them pass the filter.
	maxPageScan = 2000
	scanChunk   = 100
)

// A PageRequest asks for part of a list.
type PageRequest struct {
	// Cursor is the previous page's Next, or empty for the first page.
	Cursor string
	// Limit is the most items to return. Default 50, at most 1,000.
	Limit int
}

// A Page is part of a list. Lists are live: an item that changes between pages
// may be missed or come twice. A filtered page may be short or empty and still have a Next.
type Page[T any] struct {
	Items []T
	// Next is empty on the last page.
	Next string
}

// A source lists about count names in one shard, from a position that starts
// and ends at zero.
type source func(ctx context.Context, s *shard, position uint64, count int) (names []string, next uint64, err error)

// hashFields lists the fields of a hash that match a glob.
func hashFields(key, match string) source {
	return func(ctx context.Context, s *shard, position uint64, count int) ([]string, uint64, error) {
		pairs, next, err := s.queue.rdb.HScan(ctx, s.keys.shared(key), position, match, int64(count)).Result()
		var names []string
		for i := 0; i < len(pairs); i += 2 {
			names = append(names, pairs[i])
		}
		return names, next, err
	}
}

// members lists a sorted set by rank.
func members(key string, highestFirst bool) source {
	return func(ctx context.Context, s *shard, position uint64, count int) ([]string, uint64, error) {
		names, err := s.queue.rdb.ZRangeArgs(ctx, redis.ZRangeArgs{
			Key: s.keys.shared(key), Start: position, Stop: position + uint64(count) - 1, Rev: highestFirst,
		}).Result()
		return names, nextOffset(position, len(names), count), err
	}
}

func nextOffset(position uint64, got, asked int) uint64 {
	if got < asked {
		return 0
	}
	return position + uint64(got)
}

// A listing walks each of its sources over every shard.
type listing[T any] struct {
	shards  []*shard
	sources []source
	// read returns the op that reads a name, or nil to leave it out.
	read func(name string) *op
	// decode returns the item, and whether it belongs in the list.
	decode func(s *shard, name string, a answer) (T, bool)
}

func (l listing[T]) page(ctx context.Context, req PageRequest) (Page[T], error) {
	limit := cmp.Or(req.Limit, defaultPageSize)
	if limit < 0 || limit > maxPageSize {
		return Page[T]{}, invalid("limit %d: use 1 to %d", limit, maxPageSize)
	}
	// A scan may give more names than fit in the page, so the cursor also says how many to skip.
	var step, skip uint32
	var position uint64
	if _, err := fmt.Sscanf(cmp.Or(req.Cursor, "0.0.0")+"\n", "%d.%d.%d\n", &step, &position, &skip); err != nil {
		return Page[T]{}, invalid("cursor %.40q: use the one from the previous page", req.Cursor)
	}

	var page Page[T]
	steps := uint32(len(l.sources) * len(l.shards))
	for scanned := 0; step < steps && len(page.Items) < limit && scanned < maxPageScan; {
		from, s := l.sources[int(step)/len(l.shards)], l.shards[int(step)%len(l.shards)]
		count := min(limit-len(page.Items), scanChunk)
		names, next, err := from(ctx, s, position, count)
		if err != nil {
			return Page[T]{}, unavailable(ctx, err)
		}
		first := min(int(skip), len(names))
		end := min(first+limit-len(page.Items), len(names))
		if page.Items, err = l.load(ctx, s, names[first:end], page.Items); err != nil {
			return Page[T]{}, err
		}
		switch {
		case end < len(names):
			skip = uint32(end)
		case next != 0:
			position, skip = next, skip-uint32(first)
		default:
			step, position, skip = step+1, 0, 0
			continue
		}
		scanned += max(count, scanChunk/4)
	}
	if step < steps {
		page.Next = fmt.Sprintf("%d.%d.%d", step, position, skip)
	}
	return page, nil
}

func (l listing[T]) load(ctx context.Context, s *shard, names []string, items []T) ([]T, error) {
	var wanted []string
	var ops []*op
	for _, name := range names {
		if o := l.read(name); o != nil {
			wanted, ops = append(wanted, name), append(ops, o)
		}
	}
	answers, err := s.reads.doAll(ctx, ops)
	for i, a := range answers {
		if item, ok := l.decode(s, wanted[i], a); ok {
			items = append(items, item)
		}
	}
	return items, err
}

// shardsFor returns the one shard of a session, or all for no session.
func (q *Queue) shardsFor(session string) []*shard {
	if session == "" {
		return q.shards
	}
	return []*shard{q.shardOf(escape(session))}
}

// matches reports whether a value passes a filter that may be unset.
func matches[T comparable](filter, value T) bool {
	var unset T
	return filter == unset || filter == value
}
