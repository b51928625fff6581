package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
)

// JSON libraries differ at these edges, and a gateway may rely on any of them.
func TestJSONThatIsAccepted(t *testing.T) {
	in := serve(t, api.Config{})
	for name, c := range map[string]struct {
		body string
		want client.Input
	}{
		"escaped name":    {`{"\u0074ext":"a"}`, client.Input{Text: "a"}},
		"escapes":         {`{"text":"\ud83d\ude00\u0000\/\u2028"}`, client.Input{Text: "😀\x00/\u2028"}},
		"escaped id":      {`{"text":"a","owner":"\u00e9"}`, client.Input{Text: "a", Owner: "é"}},
		"id as a number":  {`{"text":"a","owner":-1.50E+3}`, client.Input{Text: "a", Owner: "-1.50E+3"}},
		"nulls":           {`{"text":"a","owner":null,"lane":null,"if_idle":null,"timeout_ms":null,"queue":{"cap":null,"debounce_ms":null}}`, client.Input{Text: "a"}},
		"minus zero":      {`{"text":"a","timeout_ms":-0}`, client.Input{Text: "a"}},
		"data alone":      {`{"text":null,"data":false}`, client.Input{Data: json.RawMessage(`false`)}},
		"data with space": {"{\"data\": [ 1e999,\t\"\\u0041\" ] }", client.Input{Data: json.RawMessage(`[1e999,"\u0041"]`)}},
		"names in data":   {`{"data":{"k":1,"K":2,"":3}}`, client.Input{Data: json.RawMessage(`{"k":1,"K":2,"":3}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			session := strings.ReplaceAll(name, " ", "-")
			in.do("POST /v1/sessions/"+session+"/messages", c.body).want(t, 202)
			got := must(in.Session(t.Context(), session)).Waiting[0].Input
			equal(t, client.Input{Text: got.Text, Owner: got.Owner, Data: got.Data}, c.want)
		})
	}
}

func TestJSONThatIsRefused(t *testing.T) {
	in := serve(t, api.Config{})
	for body, naming := range map[string]string{
		`null`:                                   "text",
		`"hi"`:                                   "expected a JSON object",
		`{"Text":"a"}`:                           `unknown field "Text"`,
		`{"text":"a","ifidle":true}`:             `unknown field "ifidle"`,
		`{"text":"a","Route":{}}`:                `unknown field "Route"`,
		`{"text":"a","\u0074ext":"b"}`:           "duplicate",
		`{"data":{"k":1,"k":2}}`:                 "duplicate",
		`{"data":"\udc00"}`:                      "surrogate",
		`{"text":"a",}`:                          "not valid JSON",
		`{"text":"a"} // note`:                   "not valid JSON",
		"{\"text\":\"a\nb\"}":                    "not valid JSON",
		`{"data":NaN}`:                           "not valid JSON",
		`{"text":"a","id":007}`:                  "not valid JSON",
		`{"text":"a","id":{}}`:                   `"id": expected a string or a number`,
		`{"text":"a","timeout_ms":"5"}`:          `"timeout_ms": expected an integer`,
		`{"text":"a","timeout_ms":1e3}`:          `"timeout_ms": expected an integer`,
		`{"text":"a","timeout_ms":5.0}`:          `"timeout_ms": expected an integer`,
		`{"text":"a","if_idle":"true"}`:          `"if_idle": expected true or false`,
		`{"text":"a","commands":"stop"}`:         `"commands": expected an array`,
		`{"text":"a","commands":[1]}`:            `"commands.0": expected a string`,
		`{"text":"a","queue":[]}`:                `"queue": expected an object`,
		`{"timeout_ms":9223372036854775808}`:     `"timeout_ms": value out of range`,
		`{"data":` + strings.Repeat("[", 10_001): "exceeded max depth",
	} {
		t.Run(naming, func(t *testing.T) { in.do(post, body).wantProblem(t, 422, "invalid", naming) })
	}
	equal(t, len(must(in.Sessions(t.Context(), client.SessionQuery{})).Items), 0)
}
