package episode

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/troupe-run/troupe/graph"
	"github.com/troupe-run/troupe/wire"
)

// script gives a call its next scripted answer, if the run has a script for it.
func (m *Machine) script(c *call) *wire.Fault {
	if c.Scripted != nil {
		return nil
	}
	switch c.Kind {
	case modelCall:
		id := c.frame.def.ID
		if m.s.Replies != nil && !takeScripted(c, m.s.Replies, id) {
			return fault(wire.CodeLLMFailed, "its scripted replies have run out; add one under replies.%s", id)
		}
	case toolCall:
		key := m.scriptedTool(c.Tool.Request.Server, c.Tool.Request.Tool)
		if key != "" && c.Tool.Request.Repeat {
			c.Scripted = json.RawMessage("{}") // a scripted tool refuses a repeat, so this uses up no result
		} else if key != "" && !takeScripted(c, m.s.Tools, key) {
			return fault(wire.CodeToolFailed, "the scripted results of %s have run out; add one under tools.%s", key, key)
		}
	}
	return nil
}

func takeScripted(c *call, script map[string][]json.RawMessage, key string) bool {
	left := script[key]
	if len(left) == 0 {
		return false
	}
	c.Scripted, script[key] = left[0], left[1:]
	return true
}

// scriptedTool returns the key under which a tool is scripted, or "" for a real one.
func (m *Machine) scriptedTool(server, tool string) string {
	for _, key := range []string{server + "." + tool, tool} {
		if _, ok := m.s.Tools[key]; ok {
			return key
		}
	}
	if server == "" {
		for _, key := range slices.Sorted(maps.Keys(m.s.Tools)) {
			if strings.HasSuffix(key, "."+tool) {
				return key
			}
		}
	}
	return ""
}

// resolveScripted finds the tool that a scripted reply calls as "server.tool"
// or "tool". With a real model the worker does this, from the servers' lists.
func (m *Machine) resolveScripted(tc *wire.ToolCall, patterns []string) {
	server, tool, qualified := strings.Cut(tc.Name, ".")
	if !qualified {
		server, tool = "", tc.Name
		if key := m.scriptedTool("", tool); key != tool {
			server = strings.TrimSuffix(key, "."+tool)
		}
	}
	for _, pattern := range patterns {
		candidate := server
		if named, _, _ := strings.Cut(pattern, "."); server == "" && named != tool && !strings.Contains(named, "*") {
			candidate = named
		}
		if graph.MatchTool(pattern, candidate, tool) {
			tc.Server, tc.Tool = candidate, tool
			return
		}
	}
	if len(patterns) == 0 && m.scriptedTool(server, tool) != "" {
		tc.Server, tc.Tool = server, tool
	}
}
