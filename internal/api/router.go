package api

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/laneq/laneq/internal/client"
)

// router lets a path parameter be any string. [http.ServeMux] alone gives "/",
// "." and ".." meanings of their own, so it is shown paths that are still
// escaped, and parameters are unescaped once it has chosen.
type router struct{ *http.ServeMux }

func newRouter() *router {
	rt := &router{http.NewServeMux()}
	rt.ServeMux.HandleFunc("/", rt.unmatched)
	return rt
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		escaped := cmp.Or(r.URL.RawPath, r.URL.EscapedPath())
		if strings.Contains(escaped, "//") {
			writeProblem(w, problem(http.StatusBadRequest, client.CodeInvalid, "the path has an empty segment"))
			return
		}
		r.URL.Path, r.URL.RawPath = strings.ReplaceAll(escaped, ".", "%2E"), ""
	}
	rt.ServeMux.ServeHTTP(w, r)
}

var parameter = regexp.MustCompile(`\{(\w+)\}`)

func (rt *router) HandleFunc(pattern string, handle func(http.ResponseWriter, *http.Request)) {
	parameters := parameter.FindAllStringSubmatch(pattern, -1)
	rt.ServeMux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		for _, p := range parameters {
			r.SetPathValue(p[1], takeParameter(r, p[1]))
		}
		handle(w, r)
	})
}

// takeParameter returns a path parameter. Browsers collapse "." and ".." even
// when escaped, so the segment "-" may stand for a query parameter of the same name.
func takeParameter(r *http.Request, name string) string {
	value, _ := url.PathUnescape(r.PathValue(name)) // net/http has refused bad escapes
	if value != "-" {
		return value
	}
	if query := r.URL.Query(); query.Has(name) {
		value = query.Get(name)
		query.Del(name)
		r.URL.RawQuery = query.Encode()
	}
	return value
}

func (rt *router) unmatched(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := rt.Handler(&http.Request{Method: method, URL: r.URL}); strings.HasPrefix(pattern, method) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, problem(http.StatusNotFound, client.CodeNotFound, "no such path: /openapi.json lists them"))
		return
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	writeProblem(w, problem(http.StatusMethodNotAllowed, client.CodeMethodNotAllowed, "this path takes "+methods))
}
