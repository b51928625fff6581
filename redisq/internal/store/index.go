package store

import (
	"context"
	"slices"
	"strings"
)

// A Ref names a session and, in some indexes, one of its messages or deliveries.
type Ref struct{ Session, ID, Destination string }

// An Index lists about count refs in one shard, from a position that starts and ends at zero. Positions have 62 bits.
type Index func(ctx context.Context, s *Shard, position uint64, count int) (refs []Ref, next uint64, err error)

func sessionRefs(members []string) (refs []Ref) {
	for _, member := range members {
		token, id, _ := strings.Cut(member, " ")
		refs = append(refs, Ref{Session: unescape(token), ID: unescape(id)})
	}
	return refs
}

func nextOffset(position uint64, got, asked int) uint64 {
	if got < asked {
		return 0
	}
	return position + uint64(got)
}

// A scan may return a small hash whole, so those are listed by rank, in positions that have the bit byRank.
const (
	smallHash = 512
	byRank    = 1 << 61
)

func hashFields(key, prefix string) Index {
	prefix = escape(prefix)
	return func(ctx context.Context, s *Shard, position uint64, count int) ([]Ref, uint64, error) {
		scan := func(cursor uint64, count int) (fields []string, next uint64, err error) {
			items, err := s.readOne(ctx, "HSCAN", s.Prefix+key, formatCursor(cursor), "MATCH", prefix+"*", "COUNT", itoa(count))
			if err != nil {
				return nil, 0, err
			}
			for i := 1; i < len(items); i += 2 {
				if items[i] != padding {
					fields = append(fields, items[i])
				}
			}
			return fields, parseCursor(items[0]), nil
		}
		if position != 0 && position < byRank {
			fields, next, err := scan(position, count)
			return sessionRefs(fields), next, err
		}
		fields, next, err := scan(0, smallHash)
		if next != 0 || err != nil {
			fields, next, err = scan(0, count)
			return sessionRefs(fields), next, err
		}
		slices.Sort(fields)
		if fields = fields[min(position&^byRank, uint64(len(fields))):]; len(fields) <= count {
			return sessionRefs(fields), 0, err
		}
		return sessionRefs(fields[:count]), (position + uint64(count)) | byRank, nil
	}
}

func ranked(command, key string) Index {
	return func(ctx context.Context, s *Shard, position uint64, count int) ([]Ref, uint64, error) {
		members, err := s.readOne(ctx, command, s.Prefix+key, itoa(position), itoa(position+uint64(count)-1))
		return sessionRefs(members), nextOffset(position, len(members), count), err
	}
}

// The indexes of sessions that are locked or on a timer, of dead letters from the oldest, and of tasks from the newest.
var (
	Locked      = hashFields("locks", "")
	Timed       = ranked("ZRANGE", Timers)
	DeadLetters = ranked("ZRANGE", "dead")
	Tasks       = ranked("ZREVRANGE", "tasks")
)

// Sessions lists those whose names have a prefix.
func Sessions(prefix string) Index { return hashFields("heads", prefix) }

// A position among the ready sessions is a lane's rank, a queue's rank and an offset.
const (
	offsetBits = 28
	queueBits  = 24
)

// Ready lists the ready sessions, lane by lane and tenant by tenant.
func Ready(ctx context.Context, s *Shard, position uint64, count int) ([]Ref, uint64, error) {
	lane, queue, offset := position>>(queueBits+offsetBits), position>>offsetBits&(1<<queueBits-1), position&(1<<offsetBits-1)
	lanes, err := s.readOne(ctx, "HKEYS", s.Prefix+"ready")
	if slices.Sort(lanes); lane >= uint64(len(lanes)) {
		return nil, 0, err
	}
	queues, err := s.readOne(ctx, "ZRANGE", s.Prefix+"queues:"+lanes[lane], itoa(queue), itoa(queue+uint64(count)))
	if err != nil {
		return nil, 0, err
	}
	var refs []Ref
	for _, name := range queues {
		left := count - len(refs)
		if left == 0 {
			return refs, (lane<<queueBits | queue) << offsetBits, nil
		}
		entries, err := s.readOne(ctx, "LRANGE", s.Prefix+"ready:"+lanes[lane]+"/"+name, itoa(offset), itoa(offset+uint64(left)))
		for _, entry := range entries[:min(len(entries), left)] {
			refs = append(refs, Ref{Session: unescape(entry[min(len(entry), len(noTag)):])})
		}
		if len(entries) > left || err != nil {
			return refs, (lane<<queueBits|queue)<<offsetBits | (offset + uint64(left)), err
		}
		queue, offset = queue+1, 0
	}
	if lane+1 == uint64(len(lanes)) {
		return refs, 0, nil
	}
	return refs, (lane + 1) << (queueBits + offsetBits), nil
}

// Deliveries lists the pending ones or those set aside, of one session or of all.
func Deliveries(setAside bool, name string) Index {
	key := "pending"
	if setAside {
		key = "aside"
	}
	return func(ctx context.Context, s *Shard, position uint64, count int) (refs []Ref, next uint64, err error) {
		words := []string{"ZRANGE", s.Prefix + key, itoa(position), itoa(position + uint64(count) - 1)}
		if token := escape(name); token != "" {
			words = []string{"ZRANGEBYLEX", s.Prefix + key, "[" + token + " ", "(" + token + "!", "LIMIT", itoa(position), itoa(count)}
		}
		places, err := s.readOne(ctx, words...)
		for _, place := range places {
			name, parcel := parsePlace(place)
			refs = append(refs, Ref{Session: name, ID: parcel.ID, Destination: parcel.Destination})
		}
		return refs, nextOffset(position, len(places), count), err
	}
}
