name: A rejected email is never sent
graph: graph.yaml
replies:
  draft: [{subject: A short delay, body: Your order ships on Friday.}]
tools:
  mail.send_email: []
then:
  - task_answer: {task_id: t1, approved: false, comment: Wrong day.}
expect:
  status: completed
  outcome: rejected
  steps:
    send: {status: skipped, skip_reason: blocked}
