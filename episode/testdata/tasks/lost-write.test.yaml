name: A lost write asks, and a person repeats it or supplies its outcome
graph:
  steps:
    - {id: pay, type: mcp, tool_name: pay}
    - {id: mail, type: mcp, depends_on: [pay], tool_name: mail}
    - {id: safe, type: mcp, depends_on: [mail], tool_name: upsert, idempotent: true}
tools: {pay: [{$lost: true}], mail: [{$lost: true}, {sent: true}], upsert: [{$lost: true}, {saved: true}]}
then:
  - expect: {tasks: [{kind: outcome_unknown, step: pay}]}
  - task_answer: {task_id: t1, approved: true, result: {paid: 49}}
  - task_answer: {task_id: t2, approved: true}
expect: {status: completed, steps: {pay: {result: {paid: 49}}, mail: {result: {sent: true}}, safe: {result: {saved: true}}}}
