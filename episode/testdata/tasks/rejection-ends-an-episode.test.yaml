name: "F3: a rejection that leaves an episode with nothing to do completes it"
graph:
  steps:
    - {id: writer, type: agent, no_auto_start: true}
    - {id: ask, type: human, depends_on: [writer]}
    - {id: send, type: lua, depends_on: [ask], terminal: true, script: "return {}"}
trigger_steps: {writer: {}}
replies: {writer: [Dear customer]}
then: [{task_answer: {task_id: t1, approved: false}}]
expect: {status: completed, outcome: rejected, steps: {send: {skip_reason: blocked, turns: 0}}}
