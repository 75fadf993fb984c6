package check_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/check"
)

// found checks a list of steps, one to a line, and gives each finding as "code step".
func found(steps string, o check.Options) string {
	steps = strings.NewReplacer("LUA", `type: lua, script: "return {}"`, "GATED", "no_auto_start: true").Replace(steps)
	_, findings := check.File("g.yaml", []byte("steps: [\n"+steps+"\n]"), o)
	var out []string
	for _, f := range findings {
		out = append(out, strings.TrimSpace(f.Code+" "+f.Step))
	}
	return strings.Join(out, ", ")
}

func TestWiring(t *testing.T) {
	const loops = `{id: a, LUA}, {id: other, LUA},
{id: each, type: for_each, depends_on: [a], for_each_items: [1], for_each_body_steps: [
  {id: first, LUA},
  {id: poll, type: while, while_condition: "{{body.later.ok && body.first.ok}}", while_body_steps: [
    {id: reader, type: llm, prompt: "{{%s}}"}, {id: later, LUA}]},
  {id: last, LUA}]}`
	for path, want := range map[string]string{
		"item.id": "", "index": "", "foreach.item": "", "steps.each.item.id": "", "while.iteration": "", "while.prev.later.x": "",
		"body.first.x": "", "steps.first.result": "", "steps.a.result.x": "", "steps.a.input": "", "run.input.x": "", "run.run_id": "",
		"body.later":         "template_step_not_before",
		"body.last":          "template_step_not_before",
		"steps.other.result": "template_step_not_before",
		"steps.each.result":  "template_step_not_before",
		"body.a":             "template_unknown_path",
		"foreach.value":      "template_unknown_path",
		"run.id":             "template_unknown_path",
		"inptu.x":            "template_unknown_path",
		"a.result":           "template_unknown_path",
		"input.a | none":     "template_unknown_path",
		"while.prev.first":   "template_unknown_step",
		"body.nothing":       "template_unknown_step",
	} {
		if want != "" {
			want += " reader"
		}
		assert.Equal(t, want, found(fmt.Sprintf(loops, path), check.Options{}), path)
	}
}

func TestRules(t *testing.T) {
	for name, c := range map[string][2]string{
		"a loop's value outside it":  {`{id: a, type: llm, prompt: "{{item}}"}`, "template_unknown_path a"},
		"a loop's own items":         {`{id: a, type: for_each, for_each_items: "{{item.x}}", for_each_body_steps: [{id: b, LUA}]}`, "template_unknown_path a"},
		"agent_id reads a result":    {`{id: a, LUA}, {id: b, type: agent, depends_on: [a], agent_id: "{{steps.a.result.x}}"}`, "template_unknown_path b"},
		"a template in a key":        {`{id: a, type: mcp, tool_name: t, tool_args: {"{{input.k}}": 1}}`, "template_syntax a"},
		"a template in a tool name":  {`{id: a, type: mcp, tool_name: "{{input.tool}}"}`, "template_syntax a"},
		"an unquoted word in a test": {`{id: a, LUA, skip_when: "{{input.tier == gold}}"}`, "template_unknown_path a"},
		"a field of output_schema":   {`{id: a, type: llm, prompt: p, output_schema: {properties: {n: {}}}}, {id: b, type: llm, depends_on: [a], prompt: "{{steps.a.result.n}}"}`, ""},
		"a script's own steps":       {`{id: a, type: lua, script: "local steps = {x = 1} return {x = steps.x}"}`, ""},
		"a $ref to a file":           {`{id: a, LUA, input_schema: {$ref: "other.json"}}`, "invalid_schema a"},
		"everything at once":         {`{id: a, type: lua, script: "return {", colour: red}, {id: b, type: llm, prompt: "{{"}`, "lua_syntax a, unknown_field a, template_syntax b"},
		"a wrong type in a body":     {`{id: a, type: for_each, for_each_items: [], for_each_body_steps: [{id: b, LUA, enabled: 1}]}`, "wrong_type b"},
		"a gate in a body":           {`{id: a, type: for_each, for_each_items: [], for_each_body_steps: [{id: b, LUA, GATED}]}`, "misplaced_field b"},
		"a body shadows its loop":    {`{id: a, type: for_each, for_each_items: [], for_each_body_steps: [{id: a, LUA}]}`, "duplicate_id a"},
		"a body waits for a stranger": {`{id: x, LUA}, {id: a, type: for_each, for_each_items: [], for_each_body_steps: [{id: b, LUA, depends_on: [x]}]}`,
			"unknown_dependency b"},

		"an episode reads a gated step": {`{id: a, type: agent, GATED}, {id: b, type: agent, GATED, prompt: "{{steps.a.result.message}}"}`, ""},
		"two steps of a spine race":     {`{id: a, type: agent}, {id: b, type: llm, prompt: "{{steps.a.result}}"}, {id: c, type: agent, GATED}`, "template_step_not_before b"},
		"a script that says done":       {`{id: a, type: lua, script: "return {done = true}"}, {id: b, type: agent, GATED}`, ""},
		"done in a comment":             {`{id: a, type: lua, script: "return {} -- done"}, {id: b, type: agent, GATED}`, "episode_c3_spine_without_close a"},
		"a disabled terminal":           {`{id: a, LUA, terminal: true, enabled: false}, {id: b, type: agent, GATED}`, "episode_c3_spine_without_close a"},
		"gates that invite each other": {`{id: a, type: agent, GATED, input_allowlist: [b]}, {id: b, type: agent, GATED, input_allowlist: [a]}`,
			"episode_without_exit a, gate_never_invited a, gate_never_invited b"},
		"an agent that may not finish": {`{id: a, type: agent, GATED, may_finish: false}`, "episode_without_exit a"},
		"a chat needs no exit":         {`{id: a, type: agent, GATED, may_finish: false, input_allowlist: [human]}`, ""},
		"one gate implies the other":   {`{id: a, type: agent, GATED}, {id: b, type: agent, GATED, depends_on: [a]}, {id: c, LUA, depends_on: [a, b]}`, ""},
		"two gates far upstream": {`{id: a, type: agent, GATED}, {id: b, type: agent, GATED}, {id: c, LUA, depends_on: [a]}, {id: d, LUA, depends_on: [c, b]}, {id: e, LUA, depends_on: [d]}`,
			"tail_needs_two_gates d"},
		"a route around a gated approval": {`{id: a, type: agent, GATED}, {id: ok, type: human, GATED, depends_on: [a]}, {id: send, LUA, depends_on: [a, ok], input_allowlist: [ok]}`,
			"approval_can_be_reused send"},
		"a tool far behind an approval": {`{id: a, type: agent, GATED}, {id: ok, type: human, depends_on: [a]}, {id: f, LUA, depends_on: [ok], input_allowlist: [ok]}, {id: send, type: mcp, tool_name: t, depends_on: [f]}`,
			"approval_can_be_reused send"},
		"a form is no approval":        {`{id: a, type: agent, GATED}, {id: ok, type: human, task_type: form, depends_on: [a]}, {id: send, LUA, depends_on: [ok]}`, ""},
		"a chat's tail may be skipped": {`{id: a, type: agent, GATED, input_allowlist: [human]}, {id: b, LUA, depends_on: [a], terminal: true, skip_when: "{{input.more}}"}`, ""},
		"a chat's end is gated":        {`{id: a, type: agent, GATED, input_allowlist: [human]}, {id: b, LUA, GATED, depends_on: [a], terminal: true}`, ""},
	} {
		assert.Equal(t, c[1], found(c[0], check.Options{}), name)
	}
}

func TestToolCalls(t *testing.T) {
	two := &check.Machine{Servers: []check.Server{machine.Servers[0], {Name: "shop", Tools: map[string]json.RawMessage{"refund": nil}}}}
	unlisted := &check.Machine{Servers: []check.Server{{Name: "desk"}}}
	for _, c := range []struct {
		machine      *check.Machine
		fields, want string
	}{
		{machine, `tool_args: {order_id: A, cents: "{{input.cents}}"}`, ""},
		{machine, `tool_args: "{{input.arguments}}"`, ""},
		{machine, `tool_args: {order_id: A, cents: ten}`, "invalid_tool_args a"},
		{machine, `server: desk`, "invalid_tool_args a"},
		{machine, `server: shop`, "unknown_server a"},
		{two, `tool_args: {order_id: A}`, "unknown_tool a"},
		{two, `tool_args: {order_id: A}, server_url: "https://desk.example/mcp"`, ""},
		{unlisted, `server: desk`, ""},
		{&check.Machine{}, `idempotent: true`, "unknown_server a"},
	} {
		assert.Equal(t, c.want, found("{id: a, type: mcp, tool_name: refund, "+c.fields+"}", check.Options{Machine: c.machine}), c.fields)
	}
}

func TestASpineThatFeedsAGateIsOnlyAWarning(t *testing.T) {
	_, findings := check.File("g.yaml", []byte(`steps:
- {id: profile, type: lua, script: "return {}"}
- {id: chat, type: agent, no_auto_start: true, depends_on: [profile], input_allowlist: [human]}`), check.Options{})
	require.Len(t, findings, 1)
	require.Equal(t, "episode_c3_spine_without_close warning", findings[0].Code+" "+findings[0].Severity)
}

func TestAStartIsBlockedOnlyByWhatIsSureToFail(t *testing.T) {
	source := []byte(`steps:
- {id: sure, type: llm, prompt: "{{input.a}} {{run.input.given}}"}
- {id: maybe, type: llm, prompt: "{{input.b}}", skip_when: "{{input.c}}"}
- {id: handed, type: llm, prompt: "{{input.d}}", no_auto_start: true}
- {id: granted, type: llm, prompt: "{{input.e}} {{input.f}}", no_auto_start: true, params: {f: 1}}`)
	_, findings := check.File("g.yaml", source, check.Options{Input: &check.Input{
		TriggerPayload: []byte(`{"given":1}`), TriggerSteps: map[string]json.RawMessage{"granted": []byte(`{"e":1}`)}, Starting: true,
	}})
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.Code, " ", f.Step, " ", f.Severity, " ", f.BlocksStart()))
	}
	require.Equal(t, []string{
		"missing_input sure error true", "episode_c3_spine_without_close maybe error false", "missing_input maybe warning false",
	}, got)
}

func TestAFindingPointsIntoALongText(t *testing.T) {
	_, findings := check.File("g.yaml", []byte("agents:\r\n  a:\r\n    instructions: |\r\n      Be brief.\r\n\r\n      Grüße {{nme}}\r\nsteps: [{id: a, type: agent}]"), check.Options{})
	require.Len(t, findings, 1)
	require.Equal(t, []int{6, 15}, []int{findings[0].Line, findings[0].Column})
}
