package chaos

import "testing"

// soundEvidence has a run that was retried and took a steer, a second run, and another session
// where a thawed handler's reply was refused.
func soundEvidence() Evidence {
	first, second, other := Outcome{"completed", "r1", "b"}, Outcome{"completed", "r2", "c"}, Outcome{"completed", "r3", "d"}
	return Evidence{
		Limits: map[string]int{"main": 2},
		Messages: []Message{
			{Key: Key{"s", 1}, Outcome: first},
			{Key: Key{"s", 2}, Outcome: first},
			{Key: Key{"s", 3}, Outcome: second},
			{Key: Key{"s", 4}, Refused: true},
			{Key: Key{"t", 1}, Outcome: other},
		},
		Attempts: []Attempt{
			{Name: "a", Session: "s", Lane: "main", Run: "r1", Number: 1, Fence: 1, Saw: []int{1}, From: 10, Until: 19},
			{Name: "b", Session: "s", Lane: "main", Run: "r1", Number: 2, Fence: 2, Saw: []int{1, 2}, From: 20, Until: 29},
			{Name: "c", Session: "s", Lane: "main", Run: "r2", Number: 1, Fence: 3, Saw: []int{3}, From: 30, Until: 39},
			{Name: "d", Session: "t", Lane: "main", Run: "r3", Number: 1, Fence: 4, Saw: []int{1}, From: 10, Until: 39, OnlyReplied: true},
			{Name: "thawed", Session: "t", Lane: "main", Run: "r3", Saw: []int{1}, From: 5, Until: 50, OnlyReplied: true},
		},
		Deliveries: []Delivery{
			{"d1", "s", []int{1, 2}, first},
			{"d1", "s", []int{1, 2}, first},
			{"d2", "s", []int{3}, second},
			{"d3", "t", []int{1}, other},
		},
	}
}

func TestSoundEvidencePasses(t *testing.T) {
	if found := Check(soundEvidence()); len(found) > 0 {
		t.Fatal(found)
	}
}

func TestEachBrokenPromiseIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		want  Kind
		spoil func(*Evidence)
	}{
		"a write after the next attempt began": {TwoHolders, func(e *Evidence) { e.Attempts[0].Until = 21 }},
		"a fence that does not rise":           {TwoHolders, func(e *Evidence) { e.Attempts[1].Fence = 1 }},
		"a thawed handler's reply recorded":    {TwoHolders, func(e *Evidence) { e.Messages[2].Outcome.Result = "thawed" }},
		"more runs than slots":                 {OverLimit, func(e *Evidence) { e.Limits["main"] = 1 }},
		"a forgotten message":                  {Lost, func(e *Evidence) { e.Messages[4].Outcome = Outcome{} }},
		"a message left waiting":               {Lost, func(e *Evidence) { e.Messages[4].Outcome.State = "waiting" }},
		"an outcome never delivered":           {Lost, func(e *Evidence) { e.Deliveries = e.Deliveries[:3] }},
		"a steer completed unseen":             {Lost, func(e *Evidence) { e.Attempts[1].Saw = []int{1} }},
		"a refused message that is stored":     {WrongOutcome, func(e *Evidence) { e.Messages[3].Outcome.State = "waiting" }},
		"a refused message that ran":           {WrongOutcome, func(e *Evidence) { e.Attempts[2].Saw = []int{3, 4} }},
		"a failure without a cause": {WrongOutcome, func(e *Evidence) {
			e.Messages[4].Outcome.State, e.Deliveries[3].Outcome.State = "failed", "failed"
		}},
		"an abort that was forgotten": {WrongOutcome, func(e *Evidence) { e.Messages[2].Aborted = true }},
		"a reply that overtakes":      {OutOfOrder, func(e *Evidence) { e.Deliveries[0], e.Deliveries[2] = e.Deliveries[2], e.Deliveries[0] }},
		"a message that overtakes":    {OutOfOrder, func(e *Evidence) { e.Attempts[2].From, e.Attempts[2].Until = 1, 2 }},
		"a retry behind the next run": {OutOfOrder, func(e *Evidence) { e.Attempts[1].Saw, e.Attempts[1].From = []int{1}, 40 }},
		"two outcomes":                {FinishedTwice, func(e *Evidence) { e.Deliveries[1].ID = "d9" }},
		"an outcome that changed":     {FinishedTwice, func(e *Evidence) { e.Messages[2].Outcome.State = "aborted" }},
		"the result of a replaced attempt": {FinishedTwice, func(e *Evidence) {
			e.Messages[0].Outcome.Result, e.Deliveries = "a", nil
		}},
		"a message in two runs":     {RanTwice, func(e *Evidence) { e.Attempts[2].Saw = []int{2, 3} }},
		"a steer taken twice":       {RanTwice, func(e *Evidence) { e.Attempts[1].Saw = []int{1, 2, 2} }},
		"an attempt number reused":  {RanTwice, func(e *Evidence) { e.Attempts[1].Number = 1 }},
		"a duplicate taken for new": {NotDeduped, func(e *Evidence) { e.Messages[0].AcceptedAgain = true }},
		"a slot never freed":        {Leaked, func(e *Evidence) { e.Leftovers = []string{"a slot"} }},
	} {
		evidence := soundEvidence()
		c.spoil(&evidence)
		if found := Check(evidence); found[c.want] == nil {
			t.Errorf("%s: want %q, found %v", name, c.want, found)
		}
	}
}

func TestASteerMayPassOnlyAFollowupOrACopyThatACutShortRunTook(t *testing.T) {
	aborted, interrupt, late := Outcome{State: "aborted", Run: "r1"}, Outcome{"completed", "r2", "b"}, Outcome{"completed", "r3", "c"}
	for name, c := range map[string]struct {
		mode, takenBy string
		outOfOrder    bool
	}{
		"taken by the interrupted run":  {"steer-backlog", "r1", false},
		"a followup":                    {"followup", "", false},
		"never taken":                   {"steer-backlog", "", true},
		"taken by a run that completed": {"steer-backlog", "r2", true},
		"in a mode that keeps no copy":  {"steer", "r1", true},
	} {
		found := Check(Evidence{
			Messages: []Message{
				{Key: Key{"s", 1}, MayBeCutShort: true, Outcome: aborted},
				{Key: Key{"s", 2}, MayBeCutShort: true, Mode: c.mode, TakenBy: c.takenBy, Outcome: late},
				{Key: Key{"s", 3}, MayBeCutShort: true, Mode: "interrupt", Outcome: interrupt},
				{Key: Key{"s", 4}, MayBeCutShort: true, Mode: "steer", TakenBy: "r2", Outcome: interrupt},
			},
			Attempts: []Attempt{
				{Name: "b", Session: "s", Run: "r2", Fence: 2, Saw: []int{3, 4}, From: 20, Until: 29},
				{Name: "c", Session: "s", Run: "r3", Fence: 3, Saw: []int{2}, From: 30, Until: 39},
			},
		})
		if (found[OutOfOrder] != nil) != c.outOfOrder {
			t.Errorf("%s: found %q", name, found[OutOfOrder])
		}
	}
}
