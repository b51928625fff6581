package simulation

import (
	"testing"

	"github.com/laneq/laneq/redisq/internal/session"
)

func TestAnEntryThatAnEarlierSessionOfTheNameHadIsNotTakenForLost(t *testing.T) {
	s := newStage(t, 1)
	commit := func(id string) {
		s.client.command("a", id, "/queue")
		s.rest(s.client)
	}
	s.send("a", followup("old1"), followup("old2"))
	commit("c1")
	slow := s.newProcess(1)
	slow.abort("a", "", session.Requester{Name: "ana"})
	slow.controls[0].roundTrip()
	slow.controls[0].form() // it asks for the entries 1 and 2

	k := s.worker(forever)
	s.complete(k, "a")
	s.complete(k, "a")
	s.expireAll(k)
	s.send("a", followup("new1"))
	slow.controls[0].roundTrip() // there is no entry 2 yet

	others := followup("new2")
	others.owner = "bo"
	s.send("a", others)
	commit("c2")
	s.rest(slow)
	s.expectState("a", "new1", "cancelled")
	s.expectState("a", "new2", "waiting")
}
