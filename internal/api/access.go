package api

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/laneq/laneq/internal/client"
)

// Role is what a caller may do. Each role includes those before it.
type Role int

// The roles.
const (
	RoleNone    Role = iota
	RoleMonitor      // reads metrics
	RoleGateway
	RoleAdmin
)

// Access holds the bearer tokens. With none for gateways or admins, every caller
// is an admin, and so only programs on this machine may call.
type Access struct {
	Tokens, AdminTokens, MetricsTokens []string
}

func (a Access) open() bool { return len(a.Tokens)+len(a.AdminTokens) == 0 }

// Role returns the role of a token's bearer.
func (a Access) Role(token string) Role {
	matches := func(known string) bool {
		return token != "" && subtle.ConstantTimeCompare([]byte(known), []byte(token)) == 1
	}
	switch {
	case a.open(), slices.ContainsFunc(a.AdminTokens, matches):
		return RoleAdmin
	case slices.ContainsFunc(a.Tokens, matches):
		return RoleGateway
	case slices.ContainsFunc(a.MetricsTokens, matches):
		return RoleMonitor
	}
	return RoleNone
}

func (a Access) roleOfHeader(authorization string) Role {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return a.Role(strings.TrimSpace(token))
}

// CheckListen refuses an address beyond loopback unless there is a token.
func (a Access) CheckListen(addr string) error {
	if a.open() && !isLoopback(addr) {
		return fmt.Errorf("refusing to listen on %s without a token: set LANEQ_TOKEN and LANEQ_ADMIN_TOKEN, or listen on 127.0.0.1", addr)
	}
	return nil
}

// checkOrigin keeps web pages from using a browser to reach an ingress that
// has no token, whether directly or by pointing their own name at loopback.
func (a Access) checkOrigin(r *http.Request) error {
	if !a.open() {
		return nil
	}
	if !isLoopback(r.Host) {
		return fmt.Errorf("without a token only localhost is served, not the host %q", r.Host)
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	foreignOrigin := origin != "" && origin != "http://"+r.Host
	// A plain GET has no Origin. A link to the dashboard stays usable.
	foreignSite := strings.HasPrefix(r.URL.Path, "/v1/") && (site == "cross-site" || site == "same-site")
	if foreignOrigin || foreignSite {
		return errors.New("without a token, cross-origin requests are refused")
	}
	return nil
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

var (
	errNeedsGateway = errors.New("this needs a token from LANEQ_TOKEN")
	errNeedsAdmin   = errors.New("this needs a token from LANEQ_ADMIN_TOKEN")
)

// admit answers a request itself, and returns false, unless its caller has at least the role.
func (a Access) admit(role Role, w http.ResponseWriter, r *http.Request) bool {
	switch has := a.roleOfHeader(r.Header.Get("Authorization")); {
	case has >= role:
		return true
	case has == RoleNone:
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeProblem(w, problem(http.StatusUnauthorized, client.CodeUnauthorized, "the bearer token is missing or wrong"))
	case role == RoleAdmin:
		writeProblem(w, ProblemOf(errNeedsAdmin))
	default:
		writeProblem(w, ProblemOf(errNeedsGateway))
	}
	return false
}
