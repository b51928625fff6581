package store

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
)

// ErrDamaged is for a session whose stored state cannot be read. It can still be deleted.
var ErrDamaged = errors.New("the session's stored state is damaged")

// ErrNewerRules is for a session that only a later version can read.
var ErrNewerRules = errors.New("a newer version of laneq has changed the session, and this one leaves it alone")

// A head is a session's field in the hash of heads: a front that Lua reads (see lua/heads.lua), a snapshot
// and, from a claim until the next commit, the claim's stamp. It is empty for a session that has none.
type head string

// Where the front's fields start.
const (
	atUnseen    = 0
	atUnseenKiB = 1
	atStatus    = 2
	atAccess    = 3
	atTag       = 4
	atRules     = 16
	atCount     = 17
	atKiB       = 19
	atSeq       = 22
	atChunk     = 32
	atVersion   = 42
	frontEnd    = 50

	// A claim's stamp has its call's time in 16 digits, its number in that call in two bytes, and the count of unseen messages.
	claimStampSize = 19
)

// The statuses of a head.
const (
	statusIdle    = 'i' // an append makes it ready
	statusWaiting = 'w' // it is on a timer
	statusReady   = 'r' // its tag is the ticket of its entry in a ready queue
	statusClaimed = 'c' // its tag is its holder, and it ends in a claim's stamp
	statusHeld    = 'h' // its tag is its holder
)

// Who may change a head without reading it.
const (
	accessOpen     = 'o' // an append
	accessClosed   = 'x' // nobody
	accessReserved = '!' // nobody, and for a moment only one caller may commit
)

const noTag = "------------"

func (h head) front() string { return string(h[:min(len(h), frontEnd)]) }

func (h head) field(at int) byte {
	if len(h) < frontEnd {
		return 0
	}
	return h[at]
}

func (h head) tag() string { return string(h[atTag:atRules]) }

// holder returns the worker that has the session's lock, if any.
func (h head) holder() string {
	if status := h.field(atStatus); status == statusClaimed || status == statusHeld {
		return h.tag()
	}
	return ""
}

// nextChunk returns the number that follows the log's last chunk.
func (h head) nextChunk() uint64 {
	if len(h) < frontEnd {
		return 0
	}
	return uint64(atoi(string(h[atChunk : atChunk+10])))
}

func (h head) decode() (session.Stored, error) {
	stored := session.Stored{Snapshot: &schema.Snapshot{}}
	if h == "" {
		return stored, nil
	}
	end := len(h)
	switch h.field(atStatus) {
	case statusIdle, statusWaiting, statusReady, statusHeld:
	case statusClaimed:
		if end -= claimStampSize; end < frontEnd {
			return stored, ErrDamaged
		}
		micros := atoi(string(h[end:end+16])) + int64(h[end+16])<<8 + int64(h[end+17])
		stored.Claim = &session.Claim{Holder: h.tag(), Micros: micros, Unseen: int(h[end+18])}
	default:
		return stored, ErrDamaged
	}
	if h[atRules] > session.Rules {
		return stored, ErrNewerRules
	}
	if stored.Unseen = int(h[atUnseen]); stored.Unseen > math.MaxUint8-'0' { // more than a stamp can count
		return stored, ErrDamaged
	}
	if err := decode(string(h[frontEnd:end]), stored.Snapshot); err != nil {
		return stored, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return stored, nil
}

func newHead(s *schema.Snapshot, status, access byte, tag string) head {
	count, kib := min(s.Unfinished, 1<<16-1), min((s.Bytes+1023)/1024, 1<<24-1)
	if count < s.Unfinished || kib*1024 < s.Bytes {
		access = accessClosed
	}
	b := make([]byte, 0, 256)
	b = append(append(b, 0, 0, status, access), tag...)
	b = append(b, session.Rules, byte(count>>8), byte(count), byte(kib>>16), byte(kib>>8), byte(kib))
	b = appendDigits(appendDigits(b, s.LastSeq, 10), s.Log.GetNext(), 10)
	return head(appendEncoded(appendVersion(b), s))
}

func appendDigits(b []byte, n uint64, width int) []byte {
	b = append(b, make([]byte, width)...)
	for i := len(b) - 1; i >= len(b)-width; i, n = i-1, n/10 {
		b[i] = '0' + byte(n%10)
	}
	return b
}

// appendVersion adds eight random characters. A counter would repeat after a failover, or in a session that is made again.
func appendVersion(b []byte) []byte {
	var random [8]byte
	binary.BigEndian.PutUint64(random[:], rand.Uint64())
	return base64.RawURLEncoding.AppendEncode(b, random[:6])
}

func newVersion() string { return string(appendVersion(nil)) }

// A ticket starts with whether its session is vital, and goes on with the time and 22 random bits.
const (
	vitalMark, plainMark = '+', '.'
	ticketRandomBits     = 22
)

func newTicket(now int64, vital bool) string {
	ticket := []byte{plainMark, 11: 0}
	if vital {
		ticket[0] = vitalMark
	}
	var bits [8]byte
	binary.BigEndian.PutUint64(bits[:], uint64(now)<<ticketRandomBits|rand.Uint64N(1<<ticketRandomBits))
	base64.RawURLEncoding.Encode(ticket[1:], bits[:])
	return string(ticket)
}

// ticketTime reads the time from a ready queue's entry.
func ticketTime(entry string) int64 {
	bits, err := base64.RawURLEncoding.DecodeString(entry[min(len(entry), 1):min(len(entry), len(noTag))])
	if err != nil || len(bits) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(bits) >> ticketRandomBits)
}

// A stamp is how an append records an arrival: its time, the seq before it and how far after that it comes, and its chunk.
const stampSize = 13 + 10 + 10 + 1

func newStamp(e *session.Entry) string {
	b := appendDigits(appendDigits(appendDigits(make([]byte, 0, stampSize), uint64(e.At), 13), e.Seq, 10), e.Chunk, 10)
	return string(append(b, '0'))
}

func parseStamp(stamp string) (at int64, seq, chunk uint64) {
	if len(stamp) != stampSize {
		return 0, 0, 0
	}
	return atoi(stamp[:13]), uint64(atoi(stamp[13:23])) + uint64(stamp[33]-'0'), uint64(atoi(stamp[23:33]))
}

func appendEncoded(b []byte, m proto.Message) string {
	b, _ = proto.MarshalOptions{}.MarshalAppend(b, m) // the schema has no field that can be invalid
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func encode(m proto.Message) string { return appendEncoded(nil, m) }

// decode reads a string in place: the decoder copies what it keeps.
func decode(encoded string, m proto.Message) error {
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(unsafe.Slice(unsafe.StringData(encoded), len(encoded)), m)
}

// decodeRecord returns nil for a record that is missing or unreadable.
func decodeRecord(encoded string) *schema.Record {
	r := &schema.Record{}
	if encoded == "" || decode(encoded, r) != nil {
		return nil
	}
	if r.Stamp != "" {
		r.Accepted, r.Seq, r.Chunk = parseStamp(r.Stamp)
		r.Stamp = ""
	}
	return r
}

// count returns how many unfinished messages the snapshot has.
func (h head) count() int { return int(h.field(atCount))<<8 | int(h.field(atCount+1)) }

// lastSeq returns the seq of the last message that was appended.
func (h head) lastSeq() uint64 { return uint64(atoi(string(h[atSeq:atChunk]))) + uint64(h[atUnseen]) }

// meanSize returns about how large the session's messages are.
func (h head) meanSize() int {
	kib := int(h.field(atKiB))<<16 | int(h.field(atKiB+1))<<8 | int(h.field(atKiB+2))
	return max(kib*1024/max(h.count(), 1), 1)
}
