name: Missing items fail the loop
graph:
  steps:
    - {id: fetch, type: lua, script: "return {}"}
    - {id: each, type: for_each, depends_on: [fetch], for_each_items: "{{steps.fetch.result.rows}}", for_each_body_steps: [{id: x, type: lua, script: "return {}"}]}
expect: {error: {code: TEMPLATE_UNRESOLVED, step: each}}
