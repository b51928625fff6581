package format1

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
)

// A delivery is the field "NUMBER" of the hash "outbox". Its payload is in "NUMBER reply".
type delivery struct {
	Number, Kind, Destination, Session, Run, IDs, Route string
	State, Reason, Memo, Attempt, Created, Since, Error string
	Aside                                               bool
}

// rank keeps the old order, and has as many digits as the later ranks that follow the time.
func rank(counter string) int64 { return 1e15 + number(counter) }

// convertOutbox also takes the fields "SESSION DESTINATION memo".
func (s *shard) convertOutbox(ctx context.Context, im *store.Import, listed []string) error {
	for i, field := range listed {
		listed[i] = strings.TrimSuffix(field, " reply")
	}
	listed = slices.Compact(slices.Sorted(slices.Values(listed)))
	entries, err := s.readEach(ctx, listed, func(field string) commands { return commands{{"HMGET", s.old + "outbox", field, field + " reply"}} })
	for i, entry := range entries {
		var d delivery
		if stored := tokens(entry[0].Items[0]); strings.HasSuffix(listed[i], " memo") {
			im.Memo(parseRun(stored.next()), stored.text())
		} else if err := json.Unmarshal([]byte(stored), &d, json.MatchCaseInsensitiveNames(true)); err != nil {
			s.log.Error("an outbox entry is damaged, and is dropped", "number", listed[i], "error", err)
		} else {
			im.Delivery(d.convert(s.Index, tokens(entry[0].Items[1])))
		}
		if d.Aside && d.Memo != "" {
			im.Memo(parseRun(d.Run), unescape(d.Memo))
		}
		im.Add("HDEL", s.old+"outbox", listed[i], listed[i]+" reply")
	}
	return err
}

func (d *delivery) convert(shard int, payload tokens) *store.Delivery {
	entry := &schema.Delivery{
		Kind: d.Kind, Ids: parseList(d.IDs), Route: parseRoute(d.Route), State: d.State, Reason: unescape(d.Reason), Created: number(d.Created),
	}
	if d.Kind == session.DeliveryAnswer {
		entry.Reply = &schema.Reply{Segments: []string{parseAnswer(payload).Text}}
	} else if payload != "" {
		entry.Reply = parseReply(payload)
	}
	converted := &store.Delivery{
		Parcel:  session.Parcel{Destination: unescape(d.Destination), Rank: rank(d.Number), Run: parseRun(d.Run), Delivery: entry},
		Session: unescape(d.Session), Attempts: int(number(d.Attempt)), Trouble: &schema.Trouble{Error: unescape(d.Error), SetAside: d.Aside},
	}
	if d.Since != d.Created {
		converted.Trouble.Resent = number(d.Since)
	}
	// A preview that nobody has had takes the id by which its run can withdraw it.
	if d.Kind != session.DeliveryPreview || converted.Attempts > 0 {
		converted.ID = fmt.Sprintf("%s-%d-%d", d.Created, shard, number(d.Number))
	}
	return converted
}

// convertDueTimes keeps backoffs, and the claims of deliverers that may still be at work.
func (s *shard) convertDueTimes(_ context.Context, im *store.Import, listed []string) error {
	for member, score := range pairs(listed) {
		t := tokens(member)
		im.Due(t.text(), t.text(), number(score)%span)
		im.Add("ZREM", s.old+"deliveries", member)
	}
	return nil
}
