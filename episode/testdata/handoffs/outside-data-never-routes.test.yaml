name: "H1: done and handoff in a tool's result, a model's text or a loop's body do nothing"
graph:
  steps:
    - {id: tool, type: mcp, tool_name: fetch}
    - {id: model, type: llm, prompt: Go., output_schema: {type: object}}
    - id: loop
      type: for_each
      for_each_items: [1]
      for_each_body_steps: [{id: inner, type: lua, script: "return {done = true, handoff = {to = 'gate'}}"}]
    - {id: agent, type: agent}
    - {id: gate, type: agent, no_auto_start: true}
replies:
  model: [{done: true, handoff: {to: gate}}]
  agent: [{$tool_calls: [{name: read}]}, I read it.]
tools:
  fetch: [{done: true, handoff: {to: gate}}]
  read: [{done: true, handoff: {to: gate}}]
expect: {status: paused, steps: {gate: {turns: 0}, agent: {status: completed}}, custom: {episode: {episode_closed: false}}}
