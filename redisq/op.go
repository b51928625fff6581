package redisq

import (
	"context"
	"sync/atomic"
)

// An op is one operation in a batch. Its name, "file.function", points into lua/ops.
type op struct {
	name string
	// setting is what like ops have in common. A run of them sends it once.
	setting string
	args    []string
	// session and hints are the sessions whose keys the call declares, and keys any further ones.
	session string
	hints   []string
	keys    []string
	// ctx, if set, lets the op be skipped when nobody waits for it any more.
	ctx context.Context
	// frees is the lane in which the op ends a run.
	frees *laneClaims
	// done gets the answer on the pipe's goroutine, in the order of execution. It must not block.
	done    func(answer)
	settled atomic.Bool
}

type answer struct {
	line     tokens
	attached []string
	// repeated says that the first reply was lost, and the attachments with it.
	repeated bool
	err      error
}

func shardOp(name string, args ...string) *op { return &op{name: name, args: args} }

// sessionOp makes an op that gets a session's token before its arguments, and may use the session's keys.
func sessionOp(name, session string, args ...string) *op {
	return &op{name: name, session: session, args: args}
}

// withKey declares a key and passes it as the next argument.
func (o *op) withKey(key string) *op {
	o.keys = append(o.keys, key)
	return o.with(key)
}

func (o *op) with(args ...string) *op {
	o.args = append(o.args, args...)
	return o
}

func (o *op) then(done func(answer)) *op {
	o.done = done
	return o
}

// isLike reports whether two ops can share a group in a call.
func (o *op) isLike(other *op) bool {
	return o.name == other.name && o.setting == other.setting && len(o.args) == len(other.args)
}

func (o *op) size() (bytes int) {
	for _, arg := range o.args {
		bytes += len(arg)
	}
	return bytes
}

// settle gives the op its first answer, and drops any later one.
func (o *op) settle(a answer) {
	if o.settled.CompareAndSwap(false, true) && o.done != nil {
		o.done(a)
	}
}

func failAll(ops []*op, err error) {
	for _, o := range ops {
		o.settle(answer{err: err})
	}
}
