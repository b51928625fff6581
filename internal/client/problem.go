package client

import (
	"encoding/json/v2"
	"io"
	"net/http"
)

// The stable codes of a [Problem].
const (
	CodeInvalid          = "invalid"
	CodeUnauthorized     = "unauthorized"
	CodeForbidden        = "forbidden"
	CodeNotFound         = "not_found"
	CodeMethodNotAllowed = "method_not_allowed"
	CodeTimeout          = "timeout"
	CodeBusy             = "busy"
	CodeTooLarge         = "too_large"
	CodeQueueFull        = "queue_full"
	CodeLimit            = "limit"
	CodeOverloaded       = "overloaded"
	CodeNoMemory         = "no_memory"
	CodeUnavailable      = "unavailable"
	CodeInternal         = "internal"
)

// Problem is an RFC 9457 problem document: the error of every refused request.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code" doc:"Stable, unlike the detail."`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns the media type of a problem document.
func (p *Problem) ContentType(string) string { return "application/problem+json" }

// problemOf reads a refusal, which may come from a proxy and not be a problem document.
func problemOf(resp *http.Response) *Problem {
	var p Problem
	if err := json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &p); err != nil || p.Code == "" {
		p = Problem{Title: http.StatusText(resp.StatusCode), Detail: resp.Request.URL.Host + " answered " + resp.Status}
	}
	p.Status = resp.StatusCode
	return &p
}
