package client

import (
	"net/url"
	"strconv"
)

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" doc:"The cursor of the next page. Absent on the last."`
}

// PageRequest picks a page.
type PageRequest struct {
	Cursor string `query:"cursor" doc:"The next of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000"`
	TextLimit
}

// TextLimit spares a reader that shows only how texts start the rest, which can be megabytes each.
type TextLimit struct {
	Excerpt int `query:"excerpt" minimum:"1" doc:"Cut the texts of messages and replies to this many characters, and leave their segments and data out."`
}

// SessionQuery filters sessions.
type SessionQuery struct {
	PageRequest
	Phase  string `query:"phase" enum:"idle,debounce,retry,ready,running"`
	Busy   bool   `query:"busy" doc:"Only sessions that are not idle."`
	Lane   string `query:"lane"`
	Tenant string `query:"tenant"`
	Prefix string `query:"prefix"`
}

// TaskQuery filters tasks.
type TaskQuery struct {
	PageRequest
	State  string `query:"state" enum:"waiting,running,completed,failed,timed_out,aborted,cancelled,superseded,dropped"`
	Lane   string `query:"lane"`
	Parent string `query:"parent" doc:"The parent's session."`
}

// DeadQuery filters dead letters.
type DeadQuery struct {
	PageRequest
	Session string `query:"session"`
}

// OutboxQuery filters outbox entries.
type OutboxQuery struct {
	PageRequest
	Destination string `query:"destination"`
	Session     string `query:"session"`
	SetAside    bool   `query:"set_aside" doc:"Only entries that were given up on."`
}

func (p PageRequest) encode(filters map[string]string) string {
	filters["cursor"] = p.Cursor
	for name, number := range map[string]int{"limit": p.Limit, "excerpt": p.Excerpt} {
		if number != 0 {
			filters[name] = strconv.Itoa(number)
		}
	}
	query := url.Values{}
	for name, value := range filters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return "?" + query.Encode()
}
