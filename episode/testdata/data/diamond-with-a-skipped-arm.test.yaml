name: "R1: a join runs once, with arms of one and three steps and one of them skipped"
graph:
  steps:
    - {id: root, type: lua, script: "return {short = true}"}
    - {id: one, type: lua, depends_on: [root], skip_when: "{{steps.root.result.short}}", script: "return {}"}
    - {id: a, type: lua, depends_on: [root], script: "return {}"}
    - {id: b, type: lua, depends_on: [a], condition: "{{steps.root.result.absent}}", script: "return {}"}
    - {id: c, type: lua, depends_on: [b], script: "return {}"}
    - {id: join, type: lua, depends_on: [one, c], script: "return {joined = true}"}
expect:
  status: completed
  steps: {one: {status: skipped, skip_reason: skip_when, turns: 0}, b: {status: skipped}, join: {turns: 1}}
  output: {joined: true}
