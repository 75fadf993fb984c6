name: "H1: one reply calls two handoff tools, and both targets run"
graph:
  steps:
    - {id: lead, type: agent, no_auto_start: true}
    - {id: east, type: agent, no_auto_start: true}
    - {id: west, type: agent, no_auto_start: true}
    - {id: merge, type: lua, depends_on: [east, west], terminal: true, script: "return {parts = steps.east.input.part + steps.west.input.part}"}
trigger_steps: {lead: {}}
replies:
  lead: [{$tool_calls: [{name: handoff_to_east, arguments: {part: 1}}, {name: handoff_to_west, arguments: {part: 2}}]}]
  east: [East.]
  west: [West.]
expect: {status: completed, output: {parts: 3}, refused: [], order: [lead, east, west, merge]}
