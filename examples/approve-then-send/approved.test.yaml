name: The email waits for approval, and is then sent once
graph: graph.yaml
trigger_payload: {to: ada@example.com}
replies:
  draft: [{subject: A short delay, body: Your order ships on Friday.}]
tools:
  mail.send_email: [{sent: true}] # a second call would fail the run
then:
  - expect:
      waiting: awaiting_human
      tasks: [{task_id: t1, payload: {title: "Send this email to ada@example.com?", body: Your order ships on Friday.}}]
      steps: {send: {status: pending}}
  - task_answer: {task_id: t1, approved: true}
expect:
  status: completed
  steps: {send: {turns: 1}}
  output: {sent: true}
