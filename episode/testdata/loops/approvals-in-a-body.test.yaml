name: Each item has its own task, and a rejection ends only its item
graph:
  steps:
    - id: each
      type: for_each
      for_each_items: [a, b]
      for_each_body_steps:
        - {id: ask, type: human, task_payload: {title: "Send to {{item}}?"}}
        - {id: send, type: lua, script: "return {sent = item}"}
then:
  - expect: {waiting: awaiting_human, detail: Waiting for answers to 2 tasks., steps: {each: {status: waiting}}, tasks: [{task_id: t1, step: "each[0].ask"}, {title: "Send to b?"}]}
  - task_answer: {task_id: t2, approved: true}
  - task_answer: {task_id: t1, approved: false}
expect:
  output: {succeeded_count: 1, rejected_count: 1, results: [{rejected: true, body: {send: null}}, {result: {sent: b}}]}
