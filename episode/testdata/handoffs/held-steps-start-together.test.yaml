name: "R4: steps that are held only by one another start together"
graph:
  steps:
    - {id: lead, type: agent, no_auto_start: true}
    - {id: aide, type: agent, no_auto_start: true}
    - {id: lead_log, type: lua, depends_on: [lead], script: "return {}"}
    - {id: aide_log, type: lua, depends_on: [aide], script: "return {}"}
trigger_steps: {lead: {}}
replies:
  lead: [{message: Yours., handoff: {to: aide}}, Thanks.]
  aide: [{message: Back., handoff: {to: lead}}]
expect: {status: paused, order: [lead, aide, lead, lead_log, aide_log]}
