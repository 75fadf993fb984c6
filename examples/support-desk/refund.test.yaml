name: A refund waits for a person
graph: graph.yaml
trigger_steps:
  triage: {human_message: {text: Please refund order A-1001.}}
replies:
  triage:
    - {message: A refund for A-1001., handoff: {to: billing}}
  billing:
    - $tool_calls: [{name: desk.refund, arguments: {order_id: A-1001, amount_cents: 4999}}]
tools:
  desk.refund: []
expect: {status: paused, waiting: awaiting_human}
