# What each agent's model says and each tool returns, in order, when the run is given --replies.
replies:
  triage:
    - message: I am passing you to billing, who can refund order A-1001.
      handoff: {to: billing}
  billing:
    - $tool_calls: [{name: desk.lookup_order, arguments: {order_id: A-1001}}]
    - $tool_calls: [{name: desk.refund, arguments: {order_id: A-1001, amount_cents: 4999}}]
    - I am sorry that it arrived broken. I have refunded 49.99 to your card.
    - You are welcome.
tools:
  desk.lookup_order:
    - {order_id: A-1001, status: delivered, amount_cents: 4999}
  desk.refund:
    - {order_id: A-1001, refunded_cents: 4999}
