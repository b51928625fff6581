package redisq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
	// maxPageScan bounds the names that one page looks at, however few of them pass the filter.
	maxPageScan = 2000
	scanChunk   = 100
	// A page ends once it has maxPageBytes of payloads, which are read payloadChunk at a time.
	maxPageBytes = 16 << 20
	payloadChunk = 16
	// A scan may return a small hash whole, so those are listed by rank, in positions that have the bit byRank.
	smallHash = 512
	byRank    = 1 << 61
)

// A PageRequest asks for part of a list.
type PageRequest struct {
	// Cursor is the previous page's Next, or empty for the first page.
	Cursor string
	// Limit is how many items to return; a long list of sessions may give a few more. Default 50, at most 1,000.
	Limit int
}

// A Page is part of a list. Lists are live: an item that changes between pages
// may be missed or come twice. A page that is filtered, or whose items
// are large, may be short or empty and still have a Next.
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
		scan := func(cursor uint64, count int) (names []string, next uint64, err error) {
			pairs, next, err := s.queue.rdb.HScan(ctx, s.keys.shared(key), cursor, match, int64(count)).Result()
			for i := 0; i < len(pairs); i += 2 {
				names = append(names, pairs[i])
			}
			return names, next, err
		}
		if position != 0 && position < byRank {
			return scan(position, count)
		}
		names, next, err := scan(0, smallHash)
		if err != nil || next != 0 {
			return scan(0, count)
		}
		slices.Sort(names)
		names = names[min(position&^byRank, uint64(len(names))):]
		if len(names) <= count {
			return names, 0, nil
		}
		return names[:count], (position + uint64(count)) | byRank, nil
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
	// small says that the items carry no messages or replies.
	small bool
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
	stepText, positionText, _ := strings.Cut(cmp.Or(req.Cursor, "0.0"), ".")
	step, stepErr := strconv.ParseUint(stepText, 10, 16)
	position, err := strconv.ParseUint(positionText, 10, 62)
	if stepErr != nil || err != nil {
		return Page[T]{}, invalid("cursor %.40q: use the one from the previous page", req.Cursor)
	}

	var page Page[T]
	steps := uint64(len(l.sources) * len(l.shards))
	for scanned, bytes := 0, 0; step < steps && len(page.Items) < limit && scanned < maxPageScan && bytes < maxPageBytes; {
		from, s := l.sources[int(step)/len(l.shards)], l.shards[int(step)%len(l.shards)]
		count := min(limit-len(page.Items), scanChunk)
		if !l.small {
			count = min(count, payloadChunk)
		}
		var names []string
		if names, position, err = from(ctx, s, position, count); err != nil {
			return Page[T]{}, unavailable(ctx, err)
		}
		items, size, err := l.load(ctx, s, names)
		if err != nil {
			return Page[T]{}, err
		}
		page.Items, bytes = append(page.Items, items...), bytes+size
		if position == 0 {
			step++
		} else {
			scanned += max(count, payloadChunk)
		}
	}
	if step < steps {
		page.Next = fmt.Sprintf("%d.%d", step, position)
	}
	return page, nil
}

func (l listing[T]) load(ctx context.Context, s *shard, names []string) (items []T, bytes int, err error) {
	var wanted []string
	var ops []*op
	for _, name := range names {
		if o := l.read(name); o != nil {
			wanted, ops = append(wanted, name), append(ops, o)
		}
	}
	answers, err := s.reads.doAll(ctx, ops)
	for i, a := range answers {
		for _, payload := range a.attached {
			bytes += len(payload)
		}
		if item, ok := l.decode(s, wanted[i], a); ok {
			items = append(items, item)
		}
	}
	return items, bytes, err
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
