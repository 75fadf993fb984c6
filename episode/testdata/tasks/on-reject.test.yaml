name: "F1: on_reject may continue or fail the run, which cancels other open tasks"
graph:
  steps:
    - {id: soft, type: human, on_reject: continue}
    - {id: hard, type: human, depends_on: [soft], on_reject: fail_run}
    - {id: aside, type: human}
then:
  - task_answer: {task_id: t1, approved: false}
  - task_answer: {task_id: t3, approved: false, comment: Too dear.}
expect:
  error: {code: HUMAN_TASK_FAILED, message: "step hard: a person rejected it: Too dear."}
  steps: {soft: {status: completed, result: {approved: false}}, aside: {status: cancelled}}
  tasks: []
