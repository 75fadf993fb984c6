name: The summary is recorded once a person signs it off
graph: graph.yaml
trigger_payload: {count: 250}
then:
  - expect:
      tasks: [{task_id: t1, payload: {message: 1 of 250 invoices are not fully paid.}}]
  - task_answer: {task_id: t1, approved: true}
expect:
  status: completed
  output: {checked: 250, unpaid: 1, owed_cents: 600}
