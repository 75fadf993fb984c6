name: Integers keep their digits through input, a template, Lua, a handoff and a tool
graph:
  steps:
    - {id: script, type: lua, script: "return {handoff = {to = 'tool', payload = {small = input.small}}, big = input.big, small = input.small}"}
    - {id: agent, type: agent, depends_on: [script]}
    - {id: tool, type: mcp, no_auto_start: true, tool_name: echo, tool_args: {n: "{{input.small}}"}}
    - id: show
      type: human
      no_auto_start: true
      depends_on: [tool]
      task_payload:
        input: "{{run.input.big}}"
        text: "{{run.input.big}} and {{run.input.small}}"
        lua: "{{steps.script.result.big}} and {{steps.script.result.small}}"
        handoff: ["{{input.passed}}", "{{steps.tool.input.small}}"]
        tool: "{{steps.tool.result.id}}"
trigger_payload: {big: 9007199254740993, small: 1234567}
replies: {agent: [{handoff: {to: show, payload: {passed: 9007199254740993}}}]}
tools: {echo: [{id: 9007199254740993}]}
expect:
  tasks:
    - payload:
        input: 9007199254740993
        text: 9007199254740993 and 1234567
        lua: 9007199254740993 and 1234567
        handoff: [9007199254740993, 1234567]
        tool: 9007199254740993
