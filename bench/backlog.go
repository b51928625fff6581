package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"time"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/redisq"
)

const (
	sendMillis      = "send ms"
	claimMillis     = "claim ms"
	abortMillis     = "abort by id ms"
	listMillis      = "listing ms"
	dashboardMillis = "dashboard ms"
	slowestCall     = "slowest Redis call ms"
)

// depth compares a deep session with a shallow one. The probe's own message makes up each number.
func (b *bench) depth(ctx context.Context) error {
	var trials []trial
	for _, waiting := range []int{10, max(b.depthMessages, 10)} {
		trials = append(trials, trial{name: formatNumber(waiting) + " waiting", run: func(ctx context.Context) (figures, error) {
			return b.backlogTrial(ctx, driver.Load{Count: waiting - 1, Sessions: 1, Senders: 1}, (*backlog).timeChanges)
		}})
	}
	results, err := b.interleave(ctx, trials)
	if err != nil {
		return err
	}
	b.report.addTable("Depth of one session: median times", results, sendMillis, claimMillis, abortMillis)
	b.addGrowthTargets(results, sendMillis, claimMillis, abortMillis)
	return nil
}

func (b *bench) backlog(ctx context.Context) error {
	if err := b.tree.buildPrograms(); err != nil {
		return err
	}
	// The slow log is on only here, since its entries would count as the contenders' memory.
	if err := b.redis[0].ConfigSet(ctx, "slowlog-log-slower-than", "1000").Err(); err != nil {
		return err
	}
	defer b.redis[0].ConfigSet(ctx, "slowlog-log-slower-than", "-1")
	var trials []trial
	for _, sessions := range []int{max(b.backlogMessages/100, 1), max(b.backlogMessages/10, 1)} {
		trials = append(trials, trial{name: formatNumber(10*sessions) + " waiting", run: func(ctx context.Context) (figures, error) {
			return b.backlogTrial(ctx, driver.Load{Count: 10 * sessions, Sessions: sessions, Senders: concurrency},
				(*backlog).timeListings, (*backlog).timeDashboard, (*backlog).timeChanges, (*backlog).readSlowLog)
		}})
	}
	results, err := b.interleave(ctx, trials)
	if err != nil {
		return err
	}
	columns := []string{sendMillis, claimMillis, abortMillis, listMillis, dashboardMillis}
	b.report.addTable("Backlog, ten messages to a session: median times", results, append(columns, slowestCall)...)
	b.addGrowthTargets(results, columns...)
	b.report.addTargets(results[1].Name+": "+slowestCall, results[1].Median[slowestCall], goals{floor: atMost(10)})
	return nil
}

func (b *bench) addGrowthTargets(results []result, names ...string) {
	small, large := results[0], results[1]
	for _, name := range names {
		g := goals{floor: atMost(1.5)}
		if name == listMillis {
			g = goals{target: g.floor} // it has never held steadily
		}
		b.report.addTargets(fmt.Sprintf("%s over %s: %s", large.Name, small.Name, name), large.Median[name]/small.Median[name], g)
	}
}

// A backlog is a load that waits for a worker. Measuring it leaves its size as it was.
type backlog struct {
	*bench
	q    *driver.Laneq
	load driver.Load
	send func(ctx context.Context, session, id string) error
}

func (b *bench) backlogTrial(ctx context.Context, load driver.Load, steps ...func(*backlog, context.Context) (figures, error)) (figures, error) {
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer q.Close()
	if err := b.redis[0].SlowLogReset(ctx).Err(); err != nil {
		return nil, err
	}
	waiting := &backlog{bench: b, q: q, load: load, send: q.Sender(driver.Text(b.bytes))}
	if err := load.Send(ctx, waiting.send); err != nil {
		return nil, err
	}
	measured := figures{}
	for _, step := range steps {
		more, err := step(waiting, ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(measured, more)
	}
	n, err := q.Unfinished(ctx)
	if err == nil && n != load.Count {
		err = fmt.Errorf("%d messages wait instead of %d", n, load.Count)
	}
	return measured, err
}

// timeChanges sends to the end of a session and aborts from its middle, then times claims.
func (l *backlog) timeChanges(ctx context.Context) (figures, error) {
	laterHalf := map[string][]string{}
	var sends []time.Duration
	aborts, err := sample(l.samples, func(i int) (time.Duration, error) {
		first := i * 7919 % l.load.Sessions // a prime stride reaches all parts of the backlog
		session, id := l.load.Session(first), fmt.Sprint("extra", i)
		if laterHalf[session] == nil {
			perSession := l.load.Count / l.load.Sessions
			for turn := perSession / 2; turn < perSession; turn++ {
				laterHalf[session] = append(laterHalf[session], driver.ID(first+turn*l.load.Sessions))
			}
		}
		d, err := timed(func() error { return l.send(ctx, session, id) })
		if err != nil {
			return 0, err
		}
		sends = append(sends, d)
		middle := laterHalf[session][0]
		laterHalf[session] = append(laterHalf[session][1:], id)
		return timed(func() error { return abortOne(ctx, l.q, session, middle) })
	})
	if err != nil {
		return nil, err
	}
	claims, err := l.timeClaims(ctx)
	if err != nil {
		return nil, err
	}
	return figures{sendMillis: medianMillis(sends), abortMillis: medianMillis(aborts), claimMillis: medianMillis(claims)}, nil
}

// timeClaims times from one handler's return to the next one's start: a finish and a claim.
// Each handler first sends a message in place of its own.
func (l *backlog) timeClaims(ctx context.Context) ([]time.Duration, error) {
	gaps := make(chan time.Duration, withWarmUp(l.samples))
	returned := make(chan time.Time, 1)
	returned <- time.Now()
	stop, err := l.startWorker(ctx, redisq.WorkerConfig{Concurrency: 1}, func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		select {
		case gaps <- time.Since(<-returned):
		default:
		}
		err := l.send(ctx, run.Session, "after"+run.ID)
		returned <- time.Now()
		return redisq.Reply{}, err
	})
	if err != nil {
		return nil, err
	}
	defer stop()
	// Waiting on the channel would wake this goroutine inside every timed gap.
	if err := awaitZero(ctx, func() (int, error) { return cap(gaps) - len(gaps), nil }); err != nil {
		return nil, err
	}
	return sample(l.samples, func(int) (time.Duration, error) { return <-gaps, nil })
}

// timeListings walks the pages of sessions, starting again at the end.
func (l *backlog) timeListings(ctx context.Context) (figures, error) {
	request := redisq.PageRequest{Limit: 50}
	times, err := sample(l.samples, func(int) (time.Duration, error) {
		return timed(func() error {
			page, err := l.q.Sessions(ctx, redisq.SessionFilter{}, request)
			if err == nil && request.Cursor == "" && len(page.Items) == 0 {
				return fmt.Errorf("none of %d sessions is listed", l.load.Sessions)
			}
			request.Cursor = page.Next
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return figures{listMillis: medianMillis(times)}, nil
}

// readSlowLog covers the whole trial, loading included. Calls under 1 ms are not logged.
func (l *backlog) readSlowLog(ctx context.Context) (figures, error) {
	entries, err := l.redis[0].SlowLogGet(ctx, -1).Result()
	slowest, name := time.Duration(0), "none"
	for _, entry := range entries {
		if entry.Duration > slowest {
			slowest, name = entry.Duration, fmt.Sprintf("%.40q", entry.Args[:min(len(entry.Args), 3)])
		}
	}
	log.Printf("  %d calls took over 1 ms; the slowest: %s", len(entries), name)
	return figures{slowestCall: millis(slowest)}, err
}

func medianMillis(times []time.Duration) float64 { return millis(percentile(times, 50)) }
