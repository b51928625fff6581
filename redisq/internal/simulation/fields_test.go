package simulation

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/laneq/laneq/redisq/internal/session"
)

func laterField(value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), value)
}

func TestUnknownFieldsSurviveARewrite(t *testing.T) {
	s := newStage(t, 1)
	k := s.worker(forever)
	s.apply("a", func(state *session.Session) session.Receipt {
		a := followup("a1").arrival()
		a.Message.ProtoReflect().SetUnknown(laterField("of the message"))
		state.ProtoReflect().SetUnknown(laterField("of the snapshot"))
		return state.Arrive(*a)
	})
	s.note(s.server.calls, "a", accepted{id: "a1", mode: "followup"})
	s.renew(k)
	s.client.do("a", func(state *session.Session) {
		state.Run.ProtoReflect().SetUnknown(laterField("of the run"))
		state.Touch()
	}, nil)
	s.send("a", followup("a2"))
	expectField := func(hash, name, value string) {
		t.Helper()
		s.expect("the field "+value, strings.Contains(s.server.HGet(s.ctx, s.key(hash), name).Val(), string(laterField(value))), true)
	}

	k.attempts["a"].finish(session.Outcome{Cut: true})
	s.rest(k.process)
	expectField("heads", "a", "of the run")
	k.attempts["a"].finish(session.Outcome{State: session.Failed})
	s.rest(k.process)
	expectField("heads", "a", "of the snapshot")
	expectField("payloads:a", "!a1", "of the message")

	record := s.server.HGet(s.ctx, s.key("records:a"), "a1").Val()
	s.server.HSet(s.ctx, s.key("records:a"), "a1", record+string(laterField("of the record")))
	s.expect("purged", s.apply("a", func(state *session.Session) bool { return state.Purge("a1") }), true)
	expectField("records:a", "a1", "of the record")
}
