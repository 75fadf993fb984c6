name: Empty arrays, empty objects and holes pass through Lua unchanged
graph:
  steps:
    - {id: same, type: lua, script: "return input"}
    - {id: show, type: human, depends_on: [same], task_payload: {text: "is {{steps.same.result}}"}}
trigger_payload: {a: [], b: {}, d: [1, null, 2]}
expect: {tasks: [{payload: {text: 'is {"a":[],"b":{},"d":[1,null,2]}'}}]}
