package api_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

func TestSessionShowsItsRunAndCanBeErased(t *testing.T) {
	in := serve(t, api.Config{})
	in.do("GET /v1/sessions/s", "").want(t, 200, `"active_run":null`, `"waiting":[]`,
		`"settings":{"mode":"steer","debounce_ms":500,"cap":20,"drop":"summarize"}`)
	in.do("GET /openapi.json", "").want(t, 200, `"active_run":{"oneOf":[{"$ref":"#/components/schemas/Run"},{"type":"null"}]}`)
	in.work()
	in.until("s", in.send("s", client.Input{ID: "a", Text: "hang"}).Cursor, "started")
	in.send("s", client.Input{ID: "b", Text: "next"})

	session := must(in.Session(t.Context(), "s"))
	equal(t, session.ActiveRun.MessageIDs, []string{"a"})
	equal(t, session.Waiting[0].ID, "b")
	workers := must(in.Workers(t.Context()))
	equal(t, len(workers), 1)
	equal(t, session.ActiveRun.Worker, workers[0].ID)
	equal(t, must(in.Totals(t.Context()))["accepted"], 2)

	equal(t, in.DeleteSession(t.Context(), "s"), nil)
	equal(t, must(in.Session(t.Context(), "s")).Phase, "idle")
}

func TestListsArePagedAndFiltered(t *testing.T) {
	in := serve(t, api.Config{})
	var want, got []string
	for i := range 5 {
		want = append(want, fmt.Sprint("a&b ", i))
		in.send(want[i], client.Input{Text: "hi"})
	}
	in.send("job", client.Input{Text: "hi", Lane: "cron"})

	query := client.SessionQuery{Limit: 2, Prefix: "a&b "}
	for more := true; more; more = query.Cursor != "" {
		page := must(in.Sessions(t.Context(), query))
		equal(t, len(page.Items) <= 2, true)
		for _, session := range page.Items {
			got = append(got, session.Session)
		}
		query.Cursor = page.Next
	}
	slices.Sort(got)
	equal(t, got, want)

	equal(t, len(must(in.Sessions(t.Context(), client.SessionQuery{Lane: "cron", Busy: true})).Items), 1)
	equal(t, must(in.Tasks(t.Context(), client.TaskQuery{State: "waiting"})).Items[0].Session, "job")
	equal(t, len(must(in.Tasks(t.Context(), client.TaskQuery{State: "failed"})).Items), 0)
	in.send("job 2", client.Input{Text: "hi", Lane: "cron"})
	first := must(in.Tasks(t.Context(), client.TaskQuery{Limit: 1}))
	second := must(in.Tasks(t.Context(), client.TaskQuery{Limit: 1, Cursor: first.Next}))
	equal(t, len(first.Items)+len(second.Items), 2)
	equal(t, first.Items[0].Session != second.Items[0].Session, true)
	in.do("GET /v1/sessions?phase=asleep", "").wantProblem(t, 422, "invalid", "debounce")
	in.do("GET /v1/sessions?limit=1001", "").wantProblem(t, 422, "invalid", "1000")
}

func TestAnExcerptCutsEveryListedText(t *testing.T) {
	in := serve(t, api.Config{})
	stop := in.work()
	input := client.Input{Text: "東京 by train", Data: []byte(`{"k":1}`), Lane: "subagent", Deliver: "bot"}
	in.run("done", input)
	in.run("dead", client.Input{Text: "fail", Data: input.Data})
	stop()
	in.send("waiting", input)

	for path, want := range map[string]string{
		"/v1/sessions/waiting": `"text":"東京"`, "/v1/tasks": `"text":"東京"`, "/v1/outbox": `"text":"東京"`, "/v1/dead": `"text":"fa"`,
	} {
		in.do("GET "+path, "").want(t, 200, `"data":{"k":1}`)
		cut := in.do("GET "+path+"?excerpt=2", "")
		cut.want(t, 200, want)
		if strings.Contains(cut.body, "train") || strings.Contains(cut.body, `"data"`) {
			t.Errorf("%s is not cut: %s", path, cut.body)
		}
	}
	in.do("GET /v1/dead?excerpt=0", "").wantProblem(t, 422, "invalid", "excerpt")
}

func TestALaneIsChangedAndReset(t *testing.T) {
	in := serve(t, api.Config{})
	in.send("s", client.Input{Text: "hi"})
	in.do("PATCH /v1/lanes/main", `{"limit":9,"paused":true}`).want(t, 200, `"lane":"main"`, `"limit":9`, `"active":0`, `"ready":1`, `"paused":true`)
	equal(t, must(in.UpdateLane(t.Context(), "main", client.LaneUpdate{Paused: new(false)})).Paused, false)
	equal(t, must(in.Lane(t.Context(), "main")).Limit, 9)
	in.do("PATCH /v1/lanes/main", `{"limit":-1}`).wantProblem(t, 422, "invalid", "limit")
	must(in.UpdateLane(t.Context(), "main", client.LaneUpdate{Reset: true}))
	equal(t, slices.ContainsFunc(must(in.Lanes(t.Context())), func(l client.Lane) bool { return l.Lane == "main" && l.Limit == 4 }), true)
}

func TestDeadLettersSinglyAndInBulk(t *testing.T) {
	in := serve(t, api.Config{})
	stop := in.work()
	for _, key := range [][2]string{{"a", "1"}, {"a", "2"}, {"a", "3"}, {"b", "1"}, {"c", "1"}} {
		equal(t, in.run(key[0], client.Input{ID: client.ID(key[1]), Text: "fail"}).State, "failed")
	}
	stop()
	letter := must(in.DeadLetters(t.Context(), client.DeadQuery{Session: "b"})).Items[0]
	equal(t, []string{letter.Session, letter.ID, letter.Input.Text, letter.Reason}, []string{"b", "1", "fail", "boom"})

	in.do("POST /v1/dead/purge", `{}`).wantProblem(t, 422, "invalid", "all")
	in.do("POST /v1/dead/purge", `{"id":"1","all":true}`).wantProblem(t, 422, "invalid", "session")
	in.do("POST /v1/dead/purge", `{"session":"a","id":1}`).want(t, 200, `"count":1`)
	in.do("POST /v1/dead/resend", `{"session":"a","id":1}`).wantProblem(t, 404, "not_found", "")
	equal(t, must(in.ResendDead(t.Context(), client.DeadSelection{Session: "a"})).Count, 2)
	equal(t, must(in.Session(t.Context(), "a")).WaitingCount, 2)
	equal(t, must(in.PurgeDead(t.Context(), client.DeadSelection{All: true})).Count, 2)
	in.do("GET /v1/dead", "").want(t, 200, `"items":[]`)
}

func TestBulkOutboxChangesTouchOnlyWhatWasSetAside(t *testing.T) {
	in := serve(t, api.Config{})
	in.work()
	for session, destination := range map[string]string{"a": "gone", "b": "gone", "c": "gone", "d": "unread"} {
		in.run(session, client.Input{Text: "hi", Deliver: destination})
	}
	ctx, stop := context.WithCancel(t.Context())
	var courier sync.WaitGroup
	courier.Go(func() {
		equal(t, in.queue.Deliver(ctx, "gone", redisq.DeliveryConfig{}, func(context.Context, redisq.Delivery) (string, error) {
			return "", redisq.Reject(errors.New("gone"))
		}), nil)
	})
	setAside := func() []client.Delivery {
		return must(in.Outbox(t.Context(), client.OutboxQuery{SetAside: true})).Items
	}
	testredis.Eventually(t, "three deliveries are set aside", func() bool { return len(setAside()) == 3 })
	stop()
	courier.Wait()

	in.do("POST /v1/outbox/purge", `{}`).wantProblem(t, 422, "invalid", "all")
	equal(t, must(in.ResendOutbox(t.Context(), client.OutboxSelection{DeliveryID: client.Selector(setAside()[0].DeliveryID)})).Count, 1)
	equal(t, must(in.PurgeOutbox(t.Context(), client.OutboxSelection{All: true})).Count, 2)
	equal(t, len(must(in.Outbox(t.Context(), client.OutboxQuery{})).Items), 2)
}
