package simulation

import "testing"

func TestEntriesAreAskedForAgainAfterALostReply(t *testing.T) {
	s := newStage(t, 1)
	s.send("a", followup("a1"), followup("a2"))
	s.client.command("a", "c1", "/queue") // a commit, after which the head no longer brings the entries along
	s.rest(s.client)

	s.client.abort("a", "", admin)
	l := s.client.controls[0]
	l.roundTrip()
	l.form()
	l.execute()
	l.loseReply()
	s.rest(s.client)
	s.expectState("a", "a2", "cancelled")
}
