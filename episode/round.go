package episode

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/troupe-run/troupe/graph"
	"github.com/troupe-run/troupe/wire"
)

const defaultMaxToolRounds = 50

// beginRound starts the tool calls of a reply, all at once.
func (m *Machine) beginRound(c *call, reply wire.ModelMessage) {
	f, t := c.frame, c.frame.Talk
	m.endResponse(c, withoutThinking(reply.Text), f.speaks())
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		tc := &reply.Calls[i]
		m.s.Count.Call++
		tc.ID = fmt.Sprintf("c%08d", m.s.Count.Call) // nine letters and digits suit the strictest provider
		if tooDeep(tc.Arguments) {
			tc.Arguments, tc.Problem = nil, fmt.Sprintf("The call was not made: its arguments nest deeper than %d levels.", maxNesting)
		}
		if len(tc.Arguments) == 0 {
			tc.Arguments = json.RawMessage("{}")
		}
		if m.s.Replies != nil && !m.isRoute(f, *tc) {
			m.resolveScripted(tc, t.Agent.Tools)
		}
	}
	if slices.ContainsFunc(reply.Calls, func(tc wire.ToolCall) bool { return !m.isRoute(f, tc) }) {
		limit := cmp.Or(t.Agent.MaxToolRounds, defaultMaxToolRounds)
		if t.Rounds++; t.Rounds > limit {
			m.fail(f, fault(wire.CodeToolRoundLimit, "it still calls tools after %d rounds in one turn; tighten its instructions, or raise max_tool_rounds", limit))
			return
		}
	}
	t.Round = &reply
	for _, tc := range reply.Calls {
		if tc.Tool != "" && tc.Problem == "" {
			gated := slices.ContainsFunc(t.Agent.Approve, func(pattern string) bool {
				// With no server known, it may be the one that the pattern names.
				return graph.MatchTool(pattern, tc.Server, tc.Tool) || tc.Server == "" && graph.MatchTool(anyServer(pattern), "", tc.Tool)
			})
			m.sendTool(m.newToolCall(f, toolUse{CallID: tc.ID, Gated: gated,
				Request: wire.ToolRequest{Server: tc.Server, Tool: tc.Tool, Arguments: tc.Arguments}}))
		}
	}
	m.touch(f)
}

func anyServer(pattern string) string {
	if dot := slices.Index([]byte(pattern), '.'); dot >= 0 {
		return "*" + pattern[dot:]
	}
	return pattern
}

// answerAgent keeps a tool's answer until the rest of its round is in.
func (m *Machine) answerAgent(c *call, text string, isError bool) {
	if c.Tool.Edited {
		text = "A person changed the arguments to " + string(c.Tool.Request.Arguments) + " before the call.\n" + text
	}
	c.Tool.Answer = &wire.ModelMessage{Role: wire.RoleTool, CallID: c.Tool.CallID, Text: text, IsError: isError}
	m.move(c, finished, 0)
}

// pumpRound goes on with an agent whose tool calls have all ended.
func (m *Machine) pumpRound(f *frame) {
	t := f.Talk
	if t.Round == nil || slices.ContainsFunc(f.Calls, (*call).active) {
		return
	}
	if t.Fault != nil {
		for _, c := range f.Calls {
			if c.live() {
				m.cancelCall(c)
			}
		}
		m.fail(f, t.Fault)
		return
	}
	if slices.ContainsFunc(f.Calls, (*call).live) {
		return
	}
	said, route := withoutThinking(t.Round.Text), m.routingOf(f, t.Round)
	if reasons := m.vet(f, route); reasons != "" {
		m.endRound(f, m.explainRefusal(f, reasons), true)
		m.refused(f, reasons)
		return
	}
	m.endRound(f, "Done.", false)
	if len(route.handoffs) == 0 && !route.done {
		m.askModel(f)
		return
	}
	if len(route.handoffs) == 0 && t.Agent.OutputSchema != nil {
		m.askForOutput(f)
		return
	}
	if unsaid := route.note != said || !f.speaks(); unsaid && route.done && f.MessageID != "" {
		farewell := &call{Kind: modelCall, frame: f}
		m.openSpan(farewell)
		m.endResponse(farewell, route.note, true)
	}
	m.finishAgent(f, route, nil)
}

// askForOutput keeps the finish tool from being a way round output_schema.
func (m *Machine) askForOutput(f *frame) {
	if f.Talk.Finishing {
		m.repair(f, errors.New("it calls "+finishTool+" again"))
		return
	}
	f.Talk.Finishing = true
	f.memory().tell("Now give your final answer, with only JSON that fits the schema.")
	m.askModel(f)
}

// endRound moves the round into memory, with an answer for every call.
func (m *Machine) endRound(f *frame, routeAnswer string, routeRefused bool) {
	round := f.Talk.Round
	f.memory().add(*round)
	for _, tc := range round.Calls {
		answer := wire.ModelMessage{Role: wire.RoleTool, CallID: tc.ID, IsError: true}
		i := slices.IndexFunc(f.Calls, func(c *call) bool { return c.Tool.CallID == tc.ID })
		switch {
		case i >= 0 && f.Calls[i].Tool.Answer != nil:
			answer = *f.Calls[i].Tool.Answer
		case i >= 0 && f.Calls[i].Tool.Request.Repeat:
			answer.Text = "The outcome of this call is unknown: it may have taken effect. Do not repeat it without asking."
		case i >= 0:
			answer.Text = "This call failed."
		case m.isRoute(f, tc):
			answer.Text, answer.IsError = routeAnswer, routeRefused
		default:
			answer.Text = cmp.Or(tc.Problem, "There is no tool named "+quoted(tc.Name)+". Use only the tools that you are offered.")
		}
		f.memory().add(answer)
	}
	f.Talk.Round, f.Calls = nil, nil
}

// abandon lets an agent whose turn failed in a chat remember the calls that it made (F2).
func (m *Machine) abandon(f *frame) {
	if f.Talk != nil && f.Talk.Round != nil {
		m.endRound(f, "The turn failed, so this was not done.", true)
	}
}
