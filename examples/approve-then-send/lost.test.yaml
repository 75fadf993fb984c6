name: When the mail server's answer is lost, a person decides instead of the email going out twice
graph: graph.yaml
replies:
  draft: [{subject: A short delay, body: Your order ships on Friday.}]
tools:
  mail.send_email: [{$lost: true}]
then:
  - task_answer: {task_id: t1, approved: true}
  - expect:
      tasks: [{task_id: t2, kind: outcome_unknown, step: send}]
  - task_answer: {task_id: t2, approved: true, result: {sent: true}} # it did arrive
expect:
  status: completed
  output: {sent: true}
