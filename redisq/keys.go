package redisq

import (
	"fmt"
	"strconv"
	"strings"
)

// shardKeyNames are the keys that every script call declares, in order. Lua knows them by these names.
var shardKeyNames = []string{
	"ledger",   // hash: format, counters, lines, semaphores and destinations (lua/ledger.lua)
	"sessions", // hash: each session's state (lua/state.lua)
	"ready",    // sorted set: every lane's line (lua/lines.lua)
	"tenants",  // hash: each tenant's share of a line
	"timers",   // sorted set: sessions waiting out a debounce or a backoff
	"locks",    // hash: the worker of each locked session
	"workers",  // sorted set: lease deadlines (lua/ops/workers.lua)
	"profiles", // hash: what each worker says of itself
	"signals",  // sorted set: runs that their worker should look at
	"tidy",     // sorted set: when each session next has something to expire
	"orphans",  // set: children of aborted runs, yet to be aborted
	"tasks",    // sorted set: background tasks by arrival
	"dead",     // sorted set: dead letters by time
	"scratch",  // stream: exists only within a call (lua/inbox.lua)
	"outbox",   // this and the next three: see lua/outbox.lua
	"outbox_order",
	"set_aside",
	"deliveries",
}

// keys names the keys of one shard. The hash tag comes before anything that a user chose.
type keys struct{ prefix string }

func newKeys(namespace string, shard, shards int) keys {
	return keys{namespace + ":{" + shardTag(shard, shards) + "}:"}
}

func (k keys) shared(name string) string { return k.prefix + name }

// sessionKeyNames are each session's inbox stream, event log and hash of message records.
var sessionKeyNames = [...]string{"inbox:", "log:", "records:"}

// sessions returns the keys of each session in turn. They share one allocation.
func (k keys) sessions(tokens []string) []string {
	size := 0
	for _, token := range tokens {
		size += len(sessionKeyNames) * (len(k.prefix) + len("records:") + len(token))
	}
	var all strings.Builder
	all.Grow(size)
	names := make([]string, 0, len(sessionKeyNames)*len(tokens))
	for _, token := range tokens {
		for _, name := range sessionKeyNames {
			from := all.Len()
			all.WriteString(k.prefix)
			all.WriteString(name)
			all.WriteString(token)
			names = append(names, all.String()[from:])
		}
	}
	return names
}

func (k keys) store(token string) string  { return k.prefix + "store:" + token }
func (k keys) lease(worker string) string { return k.prefix + "lease:" + worker }
func (k keys) call(caller string) string  { return k.prefix + "call:" + caller }
func (k keys) job(name string) string     { return k.prefix + "job:" + name }

func workChannel(namespace string) string   { return namespace + ":work" }
func eventsChannel(namespace string) string { return namespace + ":events" }

// luaKeys is the Lua module "keys", which names a call's keys: the shard's, the caller's two, then the sessions'.
// first_session is the index of the first of those, and name_at is where a session's name starts in its inbox's key.
func luaKeys() string {
	n, assignments := len(shardKeyNames), ""
	for i, name := range shardKeyNames {
		assignments += fmt.Sprintf("    keys.%s = declared[%d]\n", name, i+1)
	}
	return fmt.Sprintf(`local keys = { first_session = %d }
function keys.bind(declared)
  if keys.%s ~= declared[1] then
%s    keys.name_at = #declared[1] + %d
  end
  keys.call, keys.lease = declared[%d], declared[%d]
end
return keys`, n+3, shardKeyNames[0], assignments, len(sessionKeyNames[0])-len(shardKeyNames[0])+1, n+1, n+2)
}

const clusterSlots = 16384

// shardTag returns a hash tag that puts the shards at even distances around a
// Cluster's slots. Shard 0 has the same one whatever the count, which it stores.
func shardTag(shard, shards int) string {
	first := shard*clusterSlots/shards + 64
	for salt := 0; ; salt++ {
		tag := strconv.Itoa(shard) + "." + strconv.Itoa(salt)
		if slot := int(crc16(tag)) % clusterSlots; slot >= first && slot < first+128 {
			return tag
		}
	}
}

// crc16 is Redis Cluster's key hash (XMODEM), which go-redis does not export.
func crc16(s string) (crc uint16) {
	for i := range len(s) {
		crc ^= uint16(s[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc
}
