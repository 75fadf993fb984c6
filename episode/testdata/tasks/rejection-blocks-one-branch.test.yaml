name: "F3: a rejection blocks its branch, the other finishes, and a second answer changes nothing"
graph:
  steps:
    - {id: ask, type: human}
    - {id: send, type: lua, depends_on: [ask], script: "return {}"}
    - {id: log, type: lua, depends_on: [send], script: "return {}"}
    - {id: other, type: human, task_type: review}
    - {id: file, type: lua, depends_on: [other], script: "return {grade = steps.other.result.grade}"}
then:
  - task_answer: {task_id: t1, approved: false, comment: Not yet.}
  - task_answer: {task_id: t1, approved: true}
  - task_answer: {task_id: t9, approved: true}
  - task_answer: {task_id: t2}
  - task_answer: {task_id: t2, approved: true, result: fine}
  - task_answer: {task_id: t2, approved: true, result: {grade: A, approved: false}}
expect:
  status: completed
  outcome: rejected
  steps:
    ask: {status: skipped, skip_reason: rejected, result: {approved: false, comment: Not yet.}}
    send: {status: skipped, skip_reason: blocked}
    log: {status: skipped, skip_reason: blocked}
    other: {result: {approved: true, grade: A}}
  output: {grade: A}
  refused:
    - {code: task_closed, task_id: t1, message: task t1 was already rejected; this answer changes nothing}
    - {code: unknown_task, message: 'there is no open task "t9"; open tasks: t2'}
    - {code: invalid_payload, task_id: t2}
    - {code: invalid_payload, task_id: t2}
