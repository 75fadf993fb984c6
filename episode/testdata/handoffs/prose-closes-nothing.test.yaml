name: "E1: prose that quotes done closes nothing, and neither does an agent with may_finish false"
graph:
  steps:
    - {id: a, type: agent, no_auto_start: true}
    - {id: b, type: agent, no_auto_start: true, may_finish: false}
trigger_steps: {a: {}, b: {}}
replies:
  a: ['To end it, reply {"done": true}']
  b: [{message: Bye., done: true}]
expect:
  status: paused
  detail: Waiting for a grant to a or b.
  steps: {a: {result: {message: 'To end it, reply {"done": true}'}}, b: {result: {result: {done: false}}}}
