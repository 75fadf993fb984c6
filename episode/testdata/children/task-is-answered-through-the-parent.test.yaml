name: "W4: a parent shows its child's task, passes the answer on, and takes a rejection as its own"
graph:
  steps:
    - {id: call, type: workflow, workflow_id: ask}
    - {id: send, type: lua, depends_on: [call], script: "return {}"}
graphs: {ask: {steps: [{id: ask, type: human, task_payload: {title: "Go?"}}]}}
then:
  - expect: {status: paused, waiting: awaiting_human, detail: "Waiting for an answer to task c1.t1: Go?", steps: {call: {status: waiting}}}
  - task_answer: {task_id: c1.t1, approved: false}
expect: {status: completed, outcome: rejected, steps: {send: {skip_reason: blocked}}}
