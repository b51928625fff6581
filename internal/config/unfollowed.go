package config

import (
	"regexp"
	"slices"
)

// An UnfollowedKey is a key of OpenClaw's that bears on queueing, but has no effect in laneq.
type UnfollowedKey struct{ Key, Advice string }

// adviceByPath is matched against the path of each value that laneq has not read. The first match
// counts. The last pattern also catches spellings from releases that the others do not know.
var adviceByPath = []struct {
	path   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^(laneq|env|plugins|tools|skills|models|mcp|browser|talk)\.|\.(tools|memory|memorySearch|sandbox|params|models|voice)\.`), ""},
	{regexp.MustCompile(`^(agent\.(subagents\.)?(maxConcurrent|timeoutSeconds|runTimeoutSeconds)$|routing\.queue\.|messages\.queue\.)`), "a newer key outranks it, so remove it"},
	{regexp.MustCompile(`^messages\.inbound\.|^channels\..*\.(debounceMs|coalesceSameSenderDms)$`), "merge a sender's burst in the gateway"},
	{regexp.MustCompile(`^agents?\..*subagents\.(maxSpawnDepth|maxChildrenPerAgent|announceTimeoutMs)$`), "only the subagent lane limits children, so check this in the agent"},
	{regexp.MustCompile(`^agents?\..*heartbeat\.(timeoutSeconds|skipWhenBusy)$`), "send heartbeats with timeout_ms and if_idle"},
	{regexp.MustCompile(`^agents\.(list\[\d+\]|entries\.[^.]+)\.(subagents\.)?(maxConcurrent|timeoutSeconds|runTimeoutSeconds)$`), "give the agent a lane of its own in laneq.lanes"},
	{regexp.MustCompile(`^commands\.(text|allowFrom|ownerAllowFrom|useAccessGroups)\b`), "list what a sender may use in each message's commands field"},
	{regexp.MustCompile(`\.(blockStreaming\w*|streaming|streamMode|draftChunk|chunkMode|textChunkLimit)\b`), "use each message's stream field, and laneq.worker.blockSize"},
	{regexp.MustCompile(`\.silentReply`), "laneq.worker.silentWord holds for every chat"},
	{regexp.MustCompile(`^cron\.retry\.`), "use laneq.worker.maxFailures and retryBackoff"},
	{regexp.MustCompile(`(?i)queue|debounce|concurren|stuckSession|\blanes?\b`), "laneq has no such setting"},
}

// unfollowed lists the values at or below a key that bear on queueing and are not among those read.
func unfollowed(n *node, read map[string]bool) (keys []UnfollowedKey) {
	var children []*node
	switch data := n.data().(type) {
	case map[string]any:
		for _, child := range n.entries() {
			children = append(children, child)
		}
	case []any:
		if slices.ContainsFunc(data, isObject) {
			children = n.items()
		}
	}
	for _, child := range children {
		keys = append(keys, unfollowed(child, read)...)
	}
	if isObject(n.data()) || children != nil || read[n.path] {
		return keys
	}
	if advice := adviceFor(n.path); advice != "" {
		return []UnfollowedKey{{n.path, advice}}
	}
	return nil
}

func adviceFor(path string) string {
	for _, rule := range adviceByPath {
		if rule.path.MatchString(path) {
			return rule.advice
		}
	}
	return ""
}

func isObject(data any) bool {
	_, ok := data.(map[string]any)
	return ok
}
