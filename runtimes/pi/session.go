package pi

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"

	"github.com/laneq/laneq/runtimes/internal/agent"
)

// restore writes the conversation with this worker's workspace in its header, where Pi takes its working directory from.
func restore(path, workspace string, saved []byte) error {
	first, entries, _ := bytes.Cut(saved, []byte("\n"))
	header := object{}
	if err := json.Unmarshal(first, &header); err != nil {
		return err
	}
	header["cwd"] = workspace
	first, err := json.Marshal(header)
	if err != nil {
		return err
	}
	return os.WriteFile(path, slices.Concat(first, []byte("\n"), entries), 0o600)
}

// UserMessage gives only the text: Pi keeps no id of ours.
func (c *client) UserMessage(line []byte) (id, text string) {
	var entry struct{ Message message }
	if json.Unmarshal(line, &entry) == nil && entry.Message.Role == "user" {
		text = entry.Message.Content.text()
	}
	return "", text
}

// Entries leaves out what the model says beside its tool calls, since the file must not be split between a call and its result.
func (c *client) Entries(line []byte) (entries []agent.Entry) {
	var entry struct {
		Type, Summary string
		Message       message
	}
	_ = json.Unmarshal(line, &entry) // Pi skips such a line too
	switch m := entry.Message; {
	case entry.Type == "compaction":
		return []agent.Entry{{Kind: agent.Summary, Text: entry.Summary}}
	case m.Role == "user":
		return []agent.Entry{{Kind: agent.UserText, Text: m.Content.text()}}
	case m.Role == "toolResult":
		return []agent.Entry{{Kind: agent.ToolResult, Text: m.Content.text()}}
	case m.Role != "assistant" || m.failed():
		return nil
	case !m.Content.callsTool():
		return []agent.Entry{{Kind: agent.Answer, Text: m.Content.text()}}
	}
	for _, b := range entry.Message.Content {
		if b.isToolCall() {
			entries = append(entries, agent.Entry{Kind: agent.ToolCall, Tool: b.Name, Text: string(b.Arguments)})
		}
	}
	return entries
}

// entry is a line of the session file, after its header. Entries form a tree, whose last one ends the branch in use.
type entry struct {
	Type, ID, ParentID string
	// FirstKeptEntryID is where the part begins that a compaction has not summarised.
	FirstKeptEntryID string
	line             []byte
}

// summarised are the types of entry that a compaction stands for. Others hold settings, or an extension's state.
var summarised = []string{"message", "custom_message", "context_edit", "branch_summary", "compaction", "usage"}

// Prune leaves out what the latest compaction has summarised.
func (c *client) Prune(file []byte) []byte {
	if !bytes.Contains(file, []byte(`"compaction"`)) {
		return file
	}
	header, rest, _ := bytes.Cut(file, []byte("\n"))
	branch := branchInUse(rest)
	firstKept := firstKept(branch)
	if firstKept <= 0 {
		return file
	}
	pruned, parent := slices.Concat(header, []byte("\n")), ""
	for i, e := range branch {
		if i >= firstKept || !slices.Contains(summarised, e.Type) {
			pruned, parent = append(pruned, e.under(parent)...), e.ID
		}
	}
	return pruned
}

// branchInUse returns the entries from the root to the last one. Like Pi, it skips lines that it cannot read.
func branchInUse(lines []byte) (branch []entry) {
	for _, line := range slices.Backward(slices.Collect(bytes.Lines(lines))) {
		e := entry{line: line}
		if json.Unmarshal(line, &e) == nil && (branch == nil || e.ID == branch[len(branch)-1].ParentID) {
			branch = append(branch, e)
		}
	}
	slices.Reverse(branch)
	return branch
}

// firstKept returns the position of the first entry that the latest compaction has kept, or -1.
func firstKept(branch []entry) int {
	for _, last := range slices.Backward(branch) {
		if last.Type == "compaction" {
			return slices.IndexFunc(branch, func(e entry) bool { return e.ID == last.FirstKeptEntryID })
		}
	}
	return -1
}

// under returns the entry's line with this parent, or as a root.
func (e entry) under(parent string) []byte {
	if e.ParentID == parent {
		return e.line
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(e.line, &fields) // it has been read as an object before
	fields["parentId"] = json.RawMessage("null")
	if parent != "" {
		fields["parentId"], _ = json.Marshal(parent)
	}
	line, _ := json.Marshal(fields)
	return append(line, '\n')
}
