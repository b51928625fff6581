package store

import (
	"net/url"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/laneq/laneq/redisq/internal/schema"
)

// Keys names the keys of one shard. The hash tag comes before anything that a user chose.
// docs/architecture.md says what each holds.
type Keys struct {
	// Ledger has the same name in every format, so that a process of another one finds out.
	Ledger string
	// Prefix starts every other key.
	Prefix string
}

// NewKeys names the keys of one of several shards.
func NewKeys(namespace string, shard, shards int) Keys {
	tagged := namespace + ":{" + shardTag(shard, shards) + "}:"
	return Keys{Ledger: tagged + "ledger", Prefix: tagged + "v2:"}
}

// escape turns whatever a user named into a token: a word without white space, slash, comma, semicolon or exclamation mark.
func escape(text string) string { return url.PathEscape(text) }

func unescape(token string) string {
	text, _ := url.PathUnescape(token) // every token came from escape
	return text
}

func shardOf(token string, shards int) int { return int(xxhash.Sum64String(token) % uint64(shards)) }

func itoa[N int | int64 | uint64](n N) string { return strconv.FormatInt(int64(n), 10) }

func atoi(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // Redis gives nil for a count of none
	return n
}

func flag(on bool) string {
	if on {
		return "1"
	}
	return "0"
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

// A scan's cursor uses all 64 bits.
func formatCursor(cursor uint64) string { return strconv.FormatUint(cursor, 10) }

func parseCursor(text string) uint64 {
	cursor, _ := strconv.ParseUint(text, 10, 64) // a failed scan ends
	return cursor
}

// The fields of a session's payloads.
func letterField(id string) string { return "!" + id }
func replyField(run int64) string  { return "#" + itoa(run) }

// These return a field and its value, which is empty for nil.

func recordField(id string, r *schema.Record) (string, string) { return id, encode(r) }

func deadLetterField(id string, m *schema.Message) (string, string) {
	return letterField(id), encode(m)
}

func sharedReplyField(run int64, r *schema.Reply) (string, string) { return replyField(run), encode(r) }
