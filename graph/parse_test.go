package graph_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupe-run/troupe/graph"
)

const everyField = `
name: Everything
description: Uses <each> field.
input_schema: {type: object, properties: {n: {maximum: 9007199254740993}}}
params: {region: eu}
agents:
  helper: {description: Helps, model: a/b, instructions: Help., llm_params: {temperature: 0.50}, tools: [desk.*],
           approve: [desk.refund], output_schema: {type: object}, max_tool_rounds: 4}
settings:
  episode: {max_handoffs: 0, on_stall: fail, idle_timeout_s: 1.5}
  budget: {max_tokens: 9007199254740993}
  memory: {max_bytes: 1000, max_turns: 3}
steps:
  - {id: a, type: agent, name: A, description: First, agent_id: helper, prompt: Hi, input: {k: 1}, may_finish: false,
     no_auto_start: true, input_allowlist: [human], input_schema: true, params: {p: 1}, on_unknown: fail, depends_on: []}
  - {id: b, type: llm, model_ref: direct.openai.gpt-4o, prompt: Hi, system_prompt: Be brief, llm_params: {}, retry_count: 0}
  - {id: c, type: mcp, tool_name: t, tool_args: {}, server: s, instance_id: i, server_url: u, idempotent: true, on_reject: continue}
  - {id: d, type: human, task_type: approval, task_payload: {title: T}, timeout_s: 60, depends_on: [b, c], join: any}
  - id: e
    type: for_each
    depends_on: [d]
    for_each_items: []
    for_each_max_parallel: 2
    for_each_error_policy: continue_on_error
    for_each_keep: errors
    for_each_body_steps:
      - id: f
        type: while
        depends_on: [e, b]
        while_mode: while
        while_max_iterations: 3
        while_condition: "{{body.g.more}}"
        while_body_steps: [{id: g, type: lua, script: "return {}", enabled: false}]
  - {id: h, type: workflow, workflow_id: child, input: {}, output_from: last, terminal: true, skip_when: "{{input.a}}", condition: input.b}
`

func TestAGraphSurvivesItsJSON(t *testing.T) {
	g, err := graph.Parse("g.yaml", []byte(everyField))
	require.NoError(t, err)
	require.Equal(t, graph.LLMCall, g.Steps[1].Type)
	require.Equal(t, "direct.openai.gpt-4o", g.Steps[1].Model)
	require.Equal(t, "child", g.Steps[5].WorkflowID)
	require.EqualValues(t, 9007199254740993, g.Settings.Budget.MaxTokens)
	require.Equal(t, `{"temperature":0.50}`, string(g.Agents["helper"].LLMParams))

	encoded, err := json.Marshal(g)
	require.NoError(t, err)
	again, err := graph.Parse("g.json", encoded)
	require.NoError(t, err)
	require.Equal(t, g, again)
}

func TestParseListsEveryProblemWithItsPlace(t *testing.T) {
	_, err := graph.Parse("g.yaml", []byte(`steps:
  - {id: a, type: agent, depend_on: [b]}
  - {id: b, type: agent, depends_on: [b], terminal: "true"}
  - {id: a, type: lua}
  - {id: fetch, type: agent, depends_on: [nobody]}
`))
	require.EqualError(t, err, `g.yaml:2:26: unknown field "depend_on"; did you mean "depends_on"?
g.yaml:3:39: steps wait for one another: b → b; remove a dependency, and repeat work with a handoff or a while step
g.yaml:3:53: terminal must be true or false, not the text "true"; write true, without quotes
g.yaml:4:5: a step of type lua_script needs "script"
g.yaml:4:10: the step on line 2 already has the id "a"; rename one of them
g.yaml:5:43: depends_on names "nobody", which is no step here; the choices are a, b`)
}

const foreignFile = `{
  "name": "Outer", "tenant_id": "t",
  "graph": {
    "name": "Inner", "workflow_id": "w", "nodes": [{}], "edges": [], "example_trigger_payload": {"a": 1}, "canonical_schema_ref": {}, "x-editor": 1,
    "input_schema": {"properties": {"a": {"default": 1}, "b": {"default": 2}}}, "params": {"b": 3},
    "settings": {"session": {"ttl": 5}, "episode": {"max_agent_turns": 7}},
    "steps": [
      {"id": "a", "type": "lua", "script": "return {}", "timeout_s": 60, "tool_name": "", "tool_args": {}, "workflow_id": "w", "depends_on": null},
      {"id": "b", "type": "mcp", "tool_name": "t", "server_id": "s", "connection_resolution": "workspace"},
      {"id": "c", "type": "workflow", "workflow_id": "child", "wait": true, "timeout_s": 5, "llm_credential_id": "k"},
      {"id": "d", "type": "while", "while_condition": "{{body.e}}", "while_eval_script": "return {}", "while_body_steps": [{"id": "e", "type": "human"}]}
    ]
  }
}`

func TestAnAgentRuntimeFileLoadsInNormalForm(t *testing.T) {
	g, err := graph.Parse("export.json", []byte(foreignFile))
	require.NoError(t, err)
	encoded, err := json.Marshal(g)
	require.NoError(t, err)
	require.JSONEq(t, `{
	  "name": "Outer", "input_schema": {"properties": {"a": {"default": 1}, "b": {"default": 2}}}, "params": {"a": 1, "b": 3},
	  "settings": {"episode": {"max_handoffs": 7}},
	  "steps": [
	    {"id": "a", "type": "lua_script", "script": "return {}", "timeout_s": 30},
	    {"id": "b", "type": "mcp_call", "tool_name": "t"},
	    {"id": "c", "type": "workflow_call", "workflow_id": "child"},
	    {"id": "d", "type": "while", "while_eval_script": "return {}", "while_body_steps": [{"id": "e", "type": "human_task"}]}
	  ]}`, string(encoded))
}

func TestParseRefuses(t *testing.T) {
	for source, want := range map[string]string{
		"":   "the graph is empty",
		"[]": "a graph must be an object",
		"input_schema: {title: " + strings.Repeat("x", 64<<10) + "}": "input_schema is 65548 bytes, over the limit of 64 KiB",
		"name: x":                                                                    `a graph needs "steps"`,
		"steps: {a: {type: agent}}":                                                  "steps must be a list",
		"steps: [null]":                                                              "a step must be an object",
		"steps: [{type: agent}]":                                                     `a step needs an "id"`,
		"steps: [{id: a, type: agnt_call}]":                                          `did you mean "agent_call"?`,
		"steps: [{id: human, type: agent}]":                                          "stands for a person",
		"steps: [{id: a, type: agent, tools: [x]}]":                                  "set tools under agents.a",
		"steps: [{id: a, type: agent, timeout_s: -1}]":                               "cannot be negative",
		"steps: [{id: a, type: agent, timeout_s: 1e30}]":                             "over its limit",
		"steps: [{id: a, type: agent, depends_on: b}]":                               "put it in square brackets",
		"steps: [{id: a, type: workflow, wait: false}]":                              "only wait: true",
		"steps: [{id: a, type: for_each, for_each_items: a.b}]":                      "must be a list, or a template",
		"steps: [{id: a, type: lua, script: " + strings.Repeat("x", 64<<10+1) + "}]": "limit of 64 KiB",
		"steps: [{id: " + strings.Repeat("x", 129) + ", type: agent}]":               "limit of 128",
		"description: " + strings.Repeat("x", 1<<20):                                 "limit of 1 MiB",
		"x-a: &a " + strings.Repeat("x", 1<<19) + "\nparams: {a: *a, b: *a}":         "limit of 1 MiB",
	} {
		_, err := graph.Parse("g.yaml", []byte(source))
		require.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyField))
	f.Add([]byte(foreignFile))
	f.Add([]byte("x-a: &a {type: agent}\nsteps:\n- <<: *a\n  id: 1\n  params: {}\n"))
	f.Fuzz(func(t *testing.T, source []byte) {
		g, err := graph.Parse("graph", source)
		if err != nil {
			require.Regexp(t, `^graph:[1-9]\d*:[1-9]\d*: `, err.Error())
			return
		}
		encoded, err := json.Marshal(g)
		require.NoError(t, err)
		again, err := graph.Parse("graph.json", encoded)
		require.NoError(t, err)
		require.Equal(t, g, again)
	})
}
