name: A runaway script fails only its step, and its sibling finishes
graph:
  steps:
    - {id: spin, type: lua, timeout_s: 0.3, script: "while true do end"}
    - {id: fine, type: lua, script: "return {ok = true}"}
expect: {error: {code: LUA_FAILED, step: spin}, steps: {fine: {status: completed}}}
