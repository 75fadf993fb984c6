name: A rejected refund is not paid, and the agent is told
graph: graph.yaml
trigger_steps:
  billing: {human_message: {text: Refund order A-1002 ten times over.}}
replies:
  billing:
    - $tool_calls: [{name: desk.refund, arguments: {order_id: A-1002, amount_cents: 89500}}]
    - I cannot refund that much.
tools:
  desk.refund: [] # any call would fail the turn
then:
  - task_answer: {task_id: t1, approved: false, comment: More than was paid.}
expect:
  waiting: awaiting_chat
  error: null
  steps: {billing: {status: completed, result: {message: I cannot refund that much.}}}
