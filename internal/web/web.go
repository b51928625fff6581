// Package web has what the callers of HTTP servers share.
package web

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// IsURL reports whether text is an http or https URL with a host.
func IsURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// WithoutURL drops the address from a network error. It often holds a key, and a run's reason can end up in a chat.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Excerpt returns the start of a response's body, on one line.
func Excerpt(response *http.Response) string {
	data, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(data), "")), " ")
}
