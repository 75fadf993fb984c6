# Scripts only the models. The tools are real, and come from the server in troupe.yaml.
replies:
  triage:
    - message: I am passing you to billing, who can refund order A-1001.
      handoff: {to: billing}
  billing:
    - $tool_calls: [{name: desk.lookup_order, arguments: {order_id: A-1001}}]
    - $tool_calls: [{name: desk.refund, arguments: {order_id: A-1001, amount_cents: 4999}}]
    - I am sorry that it arrived broken. I have refunded 49.99 to your card.
    - You are welcome.
