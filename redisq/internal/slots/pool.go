// Package slots decides when a worker asks for turns, and accounts for its slots.
//
// With one shard, a single op returns slots and claims turns, in the call that
// ends the runs before them. With several, slots come from the lane's home
// shard first, and are then spent on the shards that have ready sessions.
//
// A caller has one call in flight, so Redis would idle while the worker handles its answer.
// A lone shard therefore has a second caller, which takes the runs beyond the first few dozen.
package slots

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// maxClaim bounds the turns of one claim, whose sessions Lua passes to single commands.
const maxClaim = 128

// firstCallerRuns is how many runs of a lane go through a lone shard's first caller.
const firstCallerRuns = 32

// Config configures a [Pool].
type Config struct {
	Store *store.Store
	// Callers are the worker's, by shard. A lone shard has two.
	Callers []*store.Caller
	// Lanes are those that the worker serves, or none for all. Concurrency is its most runs in each.
	Lanes       []string
	Concurrency int
	// MayClaim is asked before each claim.
	MayClaim func() bool
	// Begin gets each claimed session with a slot, and how many others were ready. It must not block.
	Begin func(caller *store.Caller, slot *Lane, session string, depth int)
}

// A Pool is one worker's slots.
//
// What a claim may disprove (ready, blocked) is reset when it leaves, not when
// it is answered, so that a notice which overtakes the answer is not forgotten.
type Pool struct {
	ctx      context.Context
	config   Config
	draining atomic.Bool
	changed  chan struct{}

	mu    sync.Mutex
	lanes map[string]*Lane
}

// A Lane is what a worker has and knows of one lane.
type Lane struct {
	Name string

	// home is the caller that trades for it, and concurrency the most runs that it may have.
	home, concurrency int
	// overflow is the same lane on a lone shard's second caller.
	overflow *Lane
	// busy counts runs, and slots asked for or in hand.
	busy int
	// freed counts slots to return, and unused those of them that started nothing.
	freed, unused int
	// calls counts the unanswered ops that return slots, and holders the runs that have or await a further one.
	calls, holders int
	// refilling says that the call which is leaving ends a run.
	refilling bool
	refill    func() string
	// blocked says that the lane had no room when last asked.
	blocked bool
	// room is closed and replaced whenever the lane may have room.
	room   chan struct{}
	retry  timing.Alarm
	shards []share
	turn   int // the shard that gets the next slot
}

// A share counts a lane's ready sessions on one shard, and the slots to spend there.
type share struct{ ready, permits int }

// NewPool returns a pool that lasts as long as the worker's lease, which is ctx.
func NewPool(ctx context.Context, config Config) *Pool {
	return &Pool{ctx: ctx, config: config, lanes: map[string]*Lane{}, changed: make(chan struct{}, 1)}
}

func (p *Pool) lane(name string) *Lane {
	if lane := p.lanes[name]; lane != nil {
		return lane
	}
	name, concurrency := strings.Clone(name), p.config.Concurrency
	if len(p.config.Lanes) > 0 && !slices.Contains(p.config.Lanes, name) {
		concurrency = 0
	}
	lane := p.newLane(name, p.config.Store.ShardOf(name).Index, concurrency)
	if p.hasOneShard() && concurrency > firstCallerRuns {
		lane.concurrency, lane.overflow = firstCallerRuns, p.newLane(name, 1, concurrency-firstCallerRuns)
	}
	p.lanes[name] = lane
	return lane
}

func (p *Pool) newLane(name string, home, concurrency int) *Lane {
	lane := &Lane{Name: name, home: home, concurrency: concurrency, room: make(chan struct{}), shards: make([]share, len(p.config.Store.Shards))}
	lane.retry.Ring = func() { p.NoteRoom(name) }
	if p.hasOneShard() {
		lane.refill = func() string {
			p.mu.Lock()
			defer p.mu.Unlock()
			lane.refilling = true
			return name
		}
	}
	return lane
}

// Home returns the worker's caller on the shard that has the lane's semaphore.
func (p *Pool) Home(lane *Lane) *store.Caller { return p.config.Callers[lane.home] }

func (p *Pool) hasOneShard() bool { return len(p.config.Store.Shards) == 1 }

// NoteReady takes in how many of a lane's sessions are ready on a shard.
func (p *Pool) NoteReady(shard int, name string, ready int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteReady(shard, name, ready)
}

func (p *Pool) noteReady(shard int, name string, ready int) {
	if lane := p.lane(name); lane.concurrency > 0 {
		lane.shards[shard].ready = ready
		p.Home(lane).Kick()
	}
}

// NoteRoom takes in that a lane may have a free slot.
func (p *Pool) NoteRoom(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lane := p.lanes[name]; lane != nil {
		p.unblock(lane)
	}
}

func (p *Pool) unblock(lane *Lane) {
	lane.blocked = false
	close(lane.room)
	lane.room = make(chan struct{})
	p.Home(lane).Kick()
	if lane.overflow != nil {
		p.unblock(lane.overflow)
	}
}

// CatchUp stands in for any lost notice from a shard, and forgets the lanes that are not in use.
func (p *Pool) CatchUp(shard int, ready map[string]int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, count := range ready {
		p.noteReady(shard, name, count)
	}
	for name, lane := range p.lanes {
		if lane.outstanding()+lane.holders+lane.ready() == 0 {
			delete(p.lanes, name)
		} else if lane.home == shard {
			p.unblock(lane)
		}
	}
}

func (l *Lane) ready() (total int) {
	for _, s := range l.shards {
		total += s.ready
	}
	return total
}

// outstanding counts the slots that Redis may still take to be this worker's.
func (l *Lane) outstanding() int {
	if l == nil {
		return 0
	}
	return l.busy + l.freed + l.calls + l.overflow.outstanding()
}

func (l *Lane) giveBack(slots, unused int) {
	l.busy -= slots
	l.freed += slots
	l.unused += unused
}

// Release returns the slot of a run that has ended, or of a claim that started nothing.
func (p *Pool) Release(lane *Lane, unused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lane.giveBack(1, 0); unused {
		lane.unused++
	}
	p.Home(lane).Kick()
}

// Refill returns the [store.Change.Refill] for the end of a run, or nil if its slot must be released afterwards.
func (l *Lane) Refill() func() string { return l.refill }

// AddClaims adds this moment's trades and claims to a call that one of the callers is about to make.
func (p *Pool) AddClaims(caller int, call *transport.Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, lane := range p.lanes {
		if !p.hasOneShard() && lane.shards[caller].permits > 0 {
			call.Include(p.prepaidOp(lane, caller, min(lane.shards[caller].permits, maxClaim)))
		}
		for ; lane != nil; lane = lane.overflow {
			if lane.home == caller {
				p.addTrade(lane, call)
			}
		}
	}
}

func (p *Pool) addTrade(lane *Lane, call *transport.Call) {
	wanted, claiming := min(lane.concurrency-lane.busy, maxClaim), !p.IsDraining() && p.config.MayClaim()
	if !claiming {
		wanted = 0
	} else if next := lane.overflow; next != nil && wanted == 0 && lane.ready() > 0 && next.busy < next.concurrency {
		next.shards[0].ready = lane.ready()
		p.Home(next).Kick()
	}
	if lane.freed == 0 && !lane.refilling && (wanted == 0 || lane.blocked || lane.ready() == 0) {
		return
	}
	if !p.hasOneShard() {
		wanted = min(wanted, lane.ready())
	}
	trade := store.Trade{Lane: lane.Name, Wanted: wanted, Freed: lane.freed, Unused: lane.unused}
	lane.freed, lane.unused, lane.refilling, lane.blocked = 0, 0, false, true
	lane.busy += wanted
	lane.calls++
	if p.hasOneShard() {
		lane.shards[0].ready = 0
		call.Include(p.Home(lane).TurnsOp(trade, claiming, func(g store.Grant) {
			p.claimed(lane, p.Home(lane), g, func() { p.traded(lane, wanted, g) })
		}))
		return
	}
	call.Include(p.Home(lane).TradeOp(trade, func(g store.Grant) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.traded(lane, wanted, g)
		p.spend(lane, g.Taken)
	}))
}

func (p *Pool) traded(lane *Lane, wanted int, g store.Grant) {
	lane.busy += g.Taken - wanted - g.Refilled
	lane.calls--
	if g.Wait == 0 {
		lane.blocked = false
	} else if g.Wait > 0 {
		lane.retry.Within(g.Wait)
	}
	timing.Poke(p.changed)
}

// spend deals slots out in turn to the shards that have ready sessions.
func (p *Pool) spend(lane *Lane, slots int) {
	for misses := 0; slots > 0 && misses < len(lane.shards); {
		lane.turn = (lane.turn + 1) % len(lane.shards)
		if s := &lane.shards[lane.turn]; s.ready > 0 {
			s.ready--
			s.permits++
			p.config.Callers[lane.turn].Kick()
			slots, misses = slots-1, 0
		} else {
			misses++
		}
	}
	lane.giveBack(slots, slots)
}

func (p *Pool) prepaidOp(lane *Lane, shard, permits int) transport.Op {
	lane.shards[shard] = share{permits: lane.shards[shard].permits - permits}
	return p.config.Callers[shard].PrepaidOp(lane.Name, permits, func(g store.Grant) {
		p.claimed(lane, p.config.Callers[shard], g, func() {
			lane.giveBack(permits-g.Taken, permits-g.Taken)
			p.Home(lane).Kick()
		})
	})
}

// claimed settles a claim's account under the lock, and then begins its sessions.
func (p *Pool) claimed(lane *Lane, caller *store.Caller, g store.Grant, account func()) {
	p.mu.Lock()
	share := &lane.shards[caller.Shard.Index]
	share.ready = max(share.ready, g.Ready)
	account()
	p.mu.Unlock()
	for _, session := range g.Sessions {
		p.config.Begin(caller, lane, session, g.Ready)
	}
}

// Drain stops the claiming of turns.
func (p *Pool) Drain() { p.draining.Store(true) }

// IsDraining reports whether [Pool.Drain] was called.
func (p *Pool) IsDraining() bool { return p.draining.Load() }

// WaitIdle reports whether every slot was back, or the lease lost, within the limit.
func (p *Pool) WaitIdle(limit time.Duration) bool {
	for timeout := time.After(limit); !p.isIdle(); {
		select {
		case <-p.changed:
		case <-p.ctx.Done():
			return true
		case <-timeout:
			return false
		}
	}
	return true
}

func (p *Pool) isIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, lane := range p.lanes {
		if lane.outstanding() > 0 {
			return false
		}
	}
	return true
}
