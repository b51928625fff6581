package simulation

// An entry is a fact about a session, and the call in which it came about.
type entry struct {
	at  int
	key string
	fact
}

// A fact is something that a client or a handler was told, in plain words and numbers.
type fact interface {
	// check returns the promise that the fact breaks, if any, and remembers the fact.
	check(*checker, *chat) error
}

// What clients are told.
type (
	accepted  struct{ id, mode, owner string }
	duplicate struct{ id string }
	aborted   struct {
		id, requester string
		admin         bool
		cancelled     []string
		run           int64
	}
	erased   struct{}
	lookedUp struct {
		id, state, reason string
		run               int64
		hasReply          bool
	}
	// logged is an event of a log that was read from its start, or a delivery.
	logged struct {
		kind  string
		ids   []string
		state string
		run   int64
	}
)

// What workers are told.
type (
	started struct {
		holder, lane         string
		shard, number        int
		run, fence           int64
		isSummary, isStopped bool
		turn, steers         []string
	}
	took struct {
		fence int64
		ids   []string
	}
	saved struct {
		fence      int64
		was, value string
	}
	wrote    struct{ fence int64 }
	refused  struct{ fence int64 }
	finished struct {
		fence int64
		// state is empty if the handler asked for another attempt.
		state      string
		handedBack []string
	}
	revoked struct {
		holder string
		shard  int
	}
)
