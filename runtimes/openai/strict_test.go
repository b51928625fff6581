package openai_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
)

const interrupted = "assistant: [Interrupted before answering.]"

// strictRules are what servers demand of a request's messages, beside the pairing of calls and results that modeltest checks.
var strictRules = map[string]func(messages []modeltest.Message) bool{
	"no user follows a tool (Mistral)": func(messages []modeltest.Message) bool {
		return !neighbours(messages, "tool", "user")
	},
	"a user or a tool is last (Mistral)": func(messages []modeltest.Message) bool {
		return messages[len(messages)-1].Role != "assistant"
	},
	"roles alternate (Gemma)": func(messages []modeltest.Message) bool {
		return messages[0].Role == "user" && !neighbours(messages, "user", "user") && !neighbours(messages, "assistant", "assistant")
	},
	"roles alternate, apart from calls and results (Mistral's templates)": func(messages []modeltest.Message) bool {
		spoken := slices.DeleteFunc(slices.Clone(messages), func(m modeltest.Message) bool { return m.Role == "tool" || len(m.ToolCalls) > 0 })
		return !neighbours(spoken, "user", "user") && !neighbours(spoken, "assistant", "assistant")
	},
	"no text is blank (Anthropic)": func(messages []modeltest.Message) bool {
		return !slices.ContainsFunc(messages, func(m modeltest.Message) bool {
			return strings.TrimSpace(string(m.Content)) == "" && (m.Content != "" || len(m.ToolCalls) == 0)
		})
	},
	"ids are nine letters or digits (Mistral) and unique (Anthropic)": func(messages []modeltest.Message) bool {
		seen := map[string]bool{}
		for _, m := range messages {
			for _, call := range m.ToolCalls {
				if seen[call.ID] || !mistralID.MatchString(call.ID) {
					return false
				}
				seen[call.ID] = true
			}
		}
		return true
	},
	"reasoning is on all of the model's messages or on none (DeepSeek)": func(messages []modeltest.Message) bool {
		reasons := map[bool]bool{}
		for _, m := range messages {
			if m.Role == "assistant" {
				reasons[m.Reasoning != ""] = true
			}
		}
		return len(reasons) < 2
	},
}

var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

func neighbours(messages []modeltest.Message, first, second string) bool {
	for i := 1; i < len(messages); i++ {
		if messages[i-1].Role == first && messages[i].Role == second {
			return true
		}
	}
	return false
}

func checkStrictly(request modeltest.Request) (err error) {
	messages := request.Messages
	if messages[0].Role == "system" {
		messages = messages[1:]
	}
	for rule, holds := range strictRules {
		if !holds(messages) {
			err = errors.Join(err, fmt.Errorf("%q breaks the rule: %s", request.Transcript(), rule))
		}
	}
	return err
}

func TestEachStrictRuleCanFail(t *testing.T) {
	call := modeltest.Message{Role: "assistant", Reasoning: "hmm", ToolCalls: []modeltest.ToolCall{{ID: "x"}}}
	bad := []modeltest.Message{{Role: "user"}, call, {Role: "tool"}, {Role: "user"}, {Role: "user"}, {Role: "assistant"}}
	for rule, holds := range strictRules {
		if holds(bad) {
			t.Error(rule)
		}
	}
}
