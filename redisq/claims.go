package redisq

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// maxClaim bounds the turns of one claim, whose sessions Lua passes to single commands.
const maxClaim = 128

// claims decides when a worker asks for turns, and accounts for its slots.
//
// With one shard, a single op returns slots and claims turns, in the call that
// ends the runs before them. With several, slots come from the lane's home
// shard first, and are then spent on the shards that have ready sessions.
//
// What a claim may disprove (ready, blocked) is reset when it leaves, not when
// it is answered, so that a bell which overtakes the answer is not forgotten.
type claims struct {
	worker   *worker
	draining atomic.Bool
	changed  chan struct{}

	mu    sync.Mutex
	lanes map[string]*laneClaims // by token
}

type laneClaims struct {
	token  string
	home   int
	served bool
	// busy counts runs, reserved sessions, and slots asked for or in hand.
	busy int
	// freed counts slots to return, and unused those of them that started nothing.
	freed, unused int
	// calls counts the unanswered ops that return slots, and holders the runs that have or await one.
	calls, holders int
	// blocked says that the lane had no room when last asked.
	blocked bool
	// room is closed and replaced whenever the lane may have room.
	room   chan struct{}
	retry  alarm
	shards []lineClaims
	turn   int // the shard that gets the next slot
}

// lineClaims is what a worker knows of a lane's line on one shard.
type lineClaims struct {
	ready   int
	permits int
	// ahead and announced name sessions that are likely next. Declaring their keys saves a call.
	ahead, announced []string
}

func newClaims(w *worker) *claims {
	return &claims{worker: w, lanes: map[string]*laneClaims{}, changed: make(chan struct{}, 1)}
}

func (c *claims) lane(token string) *laneClaims {
	lane := c.lanes[token]
	if lane == nil {
		served := c.worker.config.Lanes
		lane = &laneClaims{
			token: token, home: c.worker.queue.shardOf(token).index, room: make(chan struct{}),
			served: len(served) == 0 || slices.Contains(served, unescape(token)),
			shards: make([]lineClaims, len(c.worker.queue.shards)),
		}
		lane.retry.ring = func() { c.noteRoom(token) }
		c.lanes[token] = lane
	}
	return lane
}

func (c *claims) kick(shard int) { c.worker.links[shard].pipe.kick() }

func (c *claims) noteReady(token string, shard, ready int, names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lane := c.lane(token); lane.served {
		line := &lane.shards[shard]
		line.ready = ready
		line.announced = append(line.announced, names...)
		line.announced = line.announced[max(len(line.announced)-maxClaim, 0):]
		c.kick(lane.home)
	}
}

func (c *claims) noteRoom(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lane := c.lanes[token]; lane != nil {
		c.unblock(lane)
	}
}

func (c *claims) unblock(lane *laneClaims) {
	lane.blocked = false
	close(lane.room)
	lane.room = make(chan struct{})
	c.kick(lane.home)
}

// catchUp stands in for any lost bell about the lanes at home on a shard, and forgets those not in use.
func (c *claims) catchUp(shard int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for token, lane := range c.lanes {
		if lane.idle() && lane.ready() == 0 {
			delete(c.lanes, token)
		} else if lane.home == shard {
			c.unblock(lane)
		}
	}
}

func (l *laneClaims) idle() bool { return l.busy+l.freed+l.calls+l.holders == 0 }

func (l *laneClaims) ready() (total int) {
	for _, line := range l.shards {
		total += line.ready
	}
	return total
}

func (l *laneClaims) giveBack(slots, unused int) {
	l.busy -= slots
	l.freed += slots
	l.unused += unused
}

// release returns the slot of a run that has ended, or of a reservation that came to nothing.
func (c *claims) release(lane *laneClaims, unused int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lane.giveBack(1, unused)
	c.kick(lane.home)
}

func (c *claims) single() bool { return len(c.worker.links) == 1 }

// appendClaims adds this moment's claims to a batch that is leaving for a shard.
func (c *claims) appendClaims(shard int, batch []*op) []*op {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range batch {
		if o.frees != nil {
			o.frees.giveBack(1, 0)
		}
	}
	for _, lane := range c.lanes {
		if permits := min(lane.shards[shard].permits, maxClaim); permits > 0 {
			lane.shards[shard].permits -= permits
			batch = append(batch, c.claimOp(lane, shard, permits, shardOp("claim.prepaid", lane.token)))
		}
		if lane.home == shard {
			if o := c.homeOp(lane); o != nil {
				batch = append(batch, o)
			}
		}
	}
	return batch
}

// homeOp returns the op that trades slots with a lane's semaphore, or nil if there is nothing to trade.
func (c *claims) homeOp(lane *laneClaims) *op {
	wanted := min(c.worker.config.Concurrency-lane.busy, maxClaim)
	if !lane.served || c.draining.Load() {
		wanted = 0
	}
	if lane.freed == 0 && (wanted == 0 || lane.blocked || lane.ready() == 0) {
		return nil
	}
	if !c.single() {
		wanted = min(wanted, lane.ready())
	}
	o := shardOp("slots.trade", lane.token, strconv.Itoa(lane.freed), strconv.Itoa(lane.unused))
	lane.freed, lane.unused, lane.blocked = 0, 0, true
	lane.busy += wanted
	lane.calls++
	if c.single() {
		o.name = "claim.turns"
		return c.claimOp(lane, 0, wanted, o)
	}
	return o.with(strconv.Itoa(wanted)).then(c.worker.logged(func(line tokens) {
		c.mu.Lock()
		defer c.mu.Unlock()
		taken := line.int()
		c.traded(lane, wanted-taken, line.duration())
		c.spend(lane, taken)
	}))
}

func (c *claims) traded(lane *laneClaims, refused int, wait time.Duration) {
	lane.busy -= refused
	lane.calls--
	if wait == 0 {
		lane.blocked = false
	} else if wait > 0 {
		lane.retry.within(wait)
	}
	poke(c.changed)
}

// spend deals slots out in turn to the shards that have ready sessions.
func (c *claims) spend(lane *laneClaims, slots int) {
	for misses := 0; slots > 0 && misses < len(lane.shards); {
		lane.turn = (lane.turn + 1) % len(lane.shards)
		if line := &lane.shards[lane.turn]; line.ready > 0 {
			line.ready--
			line.permits++
			c.kick(lane.turn)
			slots, misses = slots-1, 0
		} else {
			misses++
		}
	}
	lane.giveBack(slots, slots)
}

// claimOp completes an op of lua/ops/claim.lua that asks for count turns.
func (c *claims) claimOp(lane *laneClaims, shard, count int, o *op) *op {
	line := &lane.shards[shard]
	o.hints = append(line.announced, line.ahead[:min(count, len(line.ahead))]...)
	line.ready, line.announced, line.ahead = 0, nil, nil
	return o.with(strconv.Itoa(count)).then(func(a answer) {
		c.worker.logFailure(a.err)
		head := a.line.section()
		ready, wait, reserved, ahead := head.int(), head.duration(), splitList(head.next()), splitList(head.next())
		started := c.worker.links[shard].begin(lane, ready, reserved, a)

		c.mu.Lock()
		defer c.mu.Unlock()
		line.ready, line.ahead = max(line.ready, ready), ahead
		if spare := count - started - len(reserved); c.single() {
			c.traded(lane, spare, wait)
		} else {
			lane.giveBack(spare, spare)
			c.kick(lane.home)
		}
	})
}

// drain stops the claiming of turns.
func (c *claims) drain() { c.draining.Store(true) }

// waitIdle reports whether every slot was back, or the lease lost, within the limit.
func (c *claims) waitIdle(limit time.Duration) bool {
	for timeout := time.After(limit); !c.idle(); {
		select {
		case <-c.changed:
		case <-c.worker.ctx.Done():
			return true
		case <-timeout:
			return false
		}
	}
	return true
}

func (c *claims) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lane := range c.lanes {
		if lane.busy+lane.freed+lane.calls > 0 {
			return false
		}
	}
	return true
}
