package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/api"
)

var tokens = api.Access{Tokens: []string{"old", "new"}, AdminTokens: []string{"root"}, MetricsTokens: []string{"scraper"}}

// The operations come from the OpenAPI document, so that a new one cannot be forgotten.
func TestEveryOperationChecksItsToken(t *testing.T) {
	in := serve(t, api.Config{Access: tokens})
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.Unmarshal([]byte(in.do("GET /openapi.json", "").body), &document); err != nil || len(document.Paths) == 0 {
		t.Fatalf("no OpenAPI document: %v", err)
	}
	for path, operations := range document.Paths {
		for method, op := range operations {
			t.Run(op.OperationID, func(t *testing.T) {
				status := func(authorization string) int {
					resp := in.open(strings.ToUpper(method)+" "+path, "", "Authorization: "+authorization)
					defer resp.Body.Close()
					return resp.StatusCode
				}
				for _, wrong := range []string{"", "Bearer", "Bearer ol", "Basic old", "old"} {
					equal(t, status(wrong), 401)
				}
				forGateways := method == "get" && op.OperationID != "list-redis" || strings.HasPrefix(op.OperationID, "send") || op.OperationID == "abort"
				for token, allowed := range map[string]bool{"old": forGateways, "new": forGateways, "root": true, "scraper": false} {
					if got := status("bearer " + token); got == 401 || (got != 403) != allowed {
						t.Errorf("token %s got %d", token, got)
					}
				}
			})
		}
	}
}

func TestMetricsNeedATokenWhereTheAPIDoes(t *testing.T) {
	metrics := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("figures")) })
	serve(t, api.Config{Metrics: metrics}).do("GET /metrics", "").want(t, 200, "figures")

	in := serve(t, api.Config{Access: tokens, Metrics: metrics})
	in.do("GET /metrics", "").wantProblem(t, 401, "unauthorized", "token")
	for _, token := range []string{"scraper", "new", "root"} {
		in.do("GET /metrics", "", "Authorization: Bearer "+token).want(t, 200, "figures")
	}
	in.do("GET /v1/lanes", "", "Authorization: Bearer scraper").wantProblem(t, 403, "forbidden", "LANEQ_TOKEN")
}

func TestOnlyAnAdminAbortsAsOne(t *testing.T) {
	in := serve(t, api.Config{Access: tokens})
	const gateway, admin = "Authorization: Bearer new", "Authorization: Bearer root"
	in.do(post, `{"text":"hi"}`).wantProblem(t, 401, "unauthorized", "token")
	in.do(post, `{"text":"hi","owner":"ana"}`, gateway).want(t, 202)
	in.do("POST /v1/sessions/s/abort", `{"admin":true}`, gateway).want(t, 403, `"forbidden","detail":"\"admin\": this needs a token from LANEQ_ADMIN_TOKEN"`)
	in.do("POST /v1/sessions/s/abort", `{"admin":true}`, admin).want(t, 200, `"aborted":true`)
	in.do("GET /v1/server", "", gateway).want(t, 200, `"admin":false`)
	in.do("GET /v1/server", "", admin, "Host: queue.example").want(t, 200, `"admin":true`)
	in.do("GET /readyz", "").want(t, 200)
}

func TestWithoutATokenWebPagesAreKeptOut(t *testing.T) {
	in := serve(t, api.Config{})
	for _, header := range []string{
		"Host: other.example", "Host: localhost.other.example:8080", "Origin: https://other.example", "Origin: null",
		"Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
	} {
		in.do(post, `{"text":"hi"}`, header).wantProblem(t, 403, "forbidden", "without a token")
		in.do("GET /v1/sessions", "", header).wantProblem(t, 403, "forbidden", "without a token")
	}
	in.do("GET /v1/sessions", "").want(t, 200, `"items":[]`)
	for _, header := range []string{"Host: localhost:8080", "Host: [::1]:8080", "Origin: " + in.server.URL, "Sec-Fetch-Site: same-origin"} {
		in.do("GET /v1/server", "", header).want(t, 200, `"admin":true`)
	}
}

func TestListeningBeyondLoopbackNeedsAToken(t *testing.T) {
	for addr, loopback := range map[string]bool{
		"127.0.0.1:8080": true, "localhost:0": true, "[::1]:80": true,
		":8080": false, "0.0.0.0:8080": false, "[::]:80": false, "192.0.2.1:80": false, "queue.example:80": false,
	} {
		if err := (api.Access{}).CheckListen(addr); (err == nil) != loopback {
			t.Errorf("%s without a token: %v", addr, err)
		}
		equal(t, tokens.CheckListen(addr), nil)
	}
}
