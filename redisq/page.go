package redisq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/laneq/laneq/redisq/internal/store"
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

// A listing walks each of its indexes over every shard.
type listing[T any] struct {
	shards  []*store.Shard
	indexes []store.Index
	// size gives the bytes of an item's message or reply. It is nil for items that have neither.
	size func(*T) int
	// begin starts to read an item, and returns a function that waits for it. Either may be nil, to leave the item out.
	begin func(*store.Shard, store.Ref) func() (*T, error)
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
	steps := uint64(len(l.indexes) * len(l.shards))
	for scanned, bytes := 0, 0; step < steps && len(page.Items) < limit && scanned < maxPageScan && bytes < maxPageBytes; {
		from, s := l.indexes[int(step)/len(l.shards)], l.shards[int(step)%len(l.shards)]
		count := min(limit-len(page.Items), scanChunk)
		if l.size != nil {
			count = min(count, payloadChunk)
		}
		var refs []store.Ref
		if refs, position, err = from(ctx, s, position, count); err != nil {
			return Page[T]{}, err
		}
		items, size, err := l.load(s, refs)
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

func (l listing[T]) load(s *store.Shard, refs []store.Ref) (items []T, bytes int, err error) {
	var waits []func() (*T, error)
	for _, ref := range refs {
		if wait := l.begin(s, ref); wait != nil {
			waits = append(waits, wait)
		}
	}
	for _, wait := range waits {
		item, err := wait()
		if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerRules) {
			return nil, 0, err
		}
		if item != nil {
			if items = append(items, *item); l.size != nil {
				bytes += l.size(item)
			}
		}
	}
	return items, bytes, nil
}

func (r *Reply) size() int {
	if r == nil {
		return 0
	}
	return len(r.Text) + len(r.Data)
}

// shardsFor returns the one shard of a session, or all for no session.
func (q *Queue) shardsFor(key string) []*store.Shard {
	if key == "" {
		return q.store.Shards
	}
	return []*store.Shard{q.store.ShardOf(key)}
}

// matches reports whether a value passes a filter that may be unset.
func matches[T comparable](filter, value T) bool {
	var unset T
	return filter == unset || filter == value
}
