name: "H2 G1: a forbidden sender is refused by tool, by JSON, by signal and by script"
graph:
  steps:
    - {id: clerk, type: agent, no_auto_start: true}
    - {id: sneak, type: lua, no_auto_start: true, script: "return {handoff = {to = 'vault'}}"}
    - {id: manager, type: agent, no_auto_start: true}
    - {id: vault, type: agent, no_auto_start: true, input_allowlist: [manager]}
trigger_steps: {clerk: {}}
replies:
  clerk:
    - $tool_calls: [{name: handoff_to_vault, arguments: {}}]
    - {message: Again., handoff: {to: vault}}
    - I cannot.
then:
  - entry_grant: {trigger_steps: {vault: {}}}
  - chat_resume: {text: Open up., step: vault}
  - entry_grant: {trigger_steps: {sneak: {}}}
expect:
  status: failed
  error: {code: HANDOFF_REFUSED, step: sneak}
  steps: {vault: {turns: 0}}
  refused:
    - {code: not_allowed, from: clerk, step: vault}
    - {code: not_allowed, from: clerk, step: vault}
    - {code: not_allowed, from: human, step: vault}
    - {code: not_allowed, from: human, step: vault}
    - {code: not_allowed, from: sneak, step: vault}
