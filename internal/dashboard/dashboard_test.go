package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/dashboard"
)

var reference = regexp.MustCompile(`(?m)(?:^import .* from |^  <.* (?:href|src)=)"([^"]+)"`)

// With no build step, nothing else notices a file that is renamed or not embedded.
func TestEveryFileThatThePageLoadsIsServedUnderThePolicy(t *testing.T) {
	seen := map[string]bool{}
	var load func(url string)
	load = func(url string) {
		if seen[url] {
			return
		}
		seen[url] = true
		response := httptest.NewRecorder()
		dashboard.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, url, nil))
		if response.Code != http.StatusOK {
			t.Fatalf("%s: status %d", url, response.Code)
		}
		if policy := response.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: policy %q", url, policy)
		}
		for _, match := range reference.FindAllStringSubmatch(response.Body.String(), -1) {
			load(path.Join(path.Dir(url), match[1]))
		}
	}
	load("/")
	if !seen["/assets/why.js"] || !seen["/assets/base.css"] {
		t.Errorf("followed only %v", seen)
	}
}
