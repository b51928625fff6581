package redisq_test

import (
	"slices"
	"testing"

	"github.com/laneq/laneq/redisq"
)

// walk reads every page of a list, none of which may pass the limit.
func walk[T any](r *rig, limit int, list func(redisq.PageRequest) (redisq.Page[T], error), name func(T) string) (names []string) {
	r.t.Helper()
	for request := (redisq.PageRequest{Limit: limit}); ; {
		page, err := list(request)
		r.ok(err)
		r.expect(len(page.Items) <= limit, "a page of %d has %d items", limit, len(page.Items))
		names = append(names, pluck(page.Items, name)...)
		if request.Cursor = page.Next; page.Next == "" {
			return slices.Sorted(slices.Values(names))
		}
	}
}

func TestPagesKeepToTheirLimitAndHoldEveryItemOnce(t *testing.T) {
	r := newRig(t)
	wanted, others := numbered("s", 7), numbered("other", 10)
	r.flood(wanted, on("cron"))
	r.flood(others, on("nested"))
	for _, limit := range []int{1, 3, 7, 100} {
		sessions := func(filter redisq.SessionFilter) []string {
			return walk(r, limit, func(p redisq.PageRequest) (redisq.Page[redisq.Session], error) {
				return r.Sessions(r.ctx, filter, p)
			}, func(s redisq.Session) string { return s.Key })
		}
		r.list("all sessions", sessions(redisq.SessionFilter{}), slices.Concat(others, wanted)...)
		r.list("by prefix", sessions(redisq.SessionFilter{Prefix: "s"}), wanted...)
		r.list("busy, by lane", sessions(redisq.SessionFilter{Busy: true, Lane: "cron"}), wanted...)
		r.list("tasks", walk(r, limit, func(p redisq.PageRequest) (redisq.Page[redisq.Task], error) {
			return r.Tasks(r.ctx, redisq.TaskFilter{Lane: "cron"}, p)
		}, func(t redisq.Task) string { return t.Session }), wanted...)
	}
}

func TestALongListHoldsEverySession(t *testing.T) {
	r := newRig(t, oneShard)
	sessions := numbered("s", 600)
	r.flood(sessions, on("main"))
	seen := map[string]bool{}
	for request := (redisq.PageRequest{Limit: 250}); ; {
		page, err := r.Sessions(r.ctx, redisq.SessionFilter{}, request)
		r.ok(err)
		r.expect(len(page.Items) < 300, "a page of 250 has %d items", len(page.Items))
		for _, s := range page.Items {
			seen[s.Key] = true
		}
		if request.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	r.equal("sessions listed", len(seen), len(sessions))
}

func TestAMalformedPageCursorIsRefused(t *testing.T) {
	r := newRig(t)
	for _, cursor := range []string{"x", "0", "0.0x", "0.-1"} {
		_, err := r.Sessions(r.ctx, redisq.SessionFilter{}, redisq.PageRequest{Cursor: cursor})
		r.fails(err, redisq.ErrInvalid)
	}
}

func TestAnIdleSessionHasNoLaneAndIsListedUnderItsLastTenant(t *testing.T) {
	r := newRig(t)
	r.command("/queue followup")
	r.busy(tenant("acme")).finish()
	session := r.session(chat)
	r.equal("phase, lane and tenant", []any{session.Phase, session.Lane, session.Tenant}, []any{redisq.PhaseIdle, "", "acme"})
	r.start("b").finish()
	r.list("sessions of the tenant", r.listed(redisq.SessionFilter{Tenant: "acme"}), chat)
	r.list("sessions of another", r.listed(redisq.SessionFilter{Tenant: "other"}))
}

func (r *rig) listed(filter redisq.SessionFilter) []string {
	r.t.Helper()
	return walk(r, 100, func(p redisq.PageRequest) (redisq.Page[redisq.Session], error) { return r.Sessions(r.ctx, filter, p) },
		func(s redisq.Session) string { return s.Key })
}
