# A support chat with tools. They come from the MCP server that the worker's
# troupe.yaml calls "desk", or from replies.yaml when the run is given --replies.
name: support-desk
description: Triage, billing and technical agents, and a refund that needs approval.

agents:
  triage:
    instructions: |
      You greet a shop's customers. Hand off to billing or technical as soon as you know which is needed,
      with a summary that includes any order number. If you cannot tell, ask one short question.
  billing:
    instructions: |
      You handle orders and refunds. Look an order up before you say anything about it, and ask for its
      number if you lack it. Refund at most what was paid. A colleague approves each refund: if they
      reject it, tell the customer so and do not try again. Hand technical questions to technical.
    tools: [desk.lookup_order, desk.refund]
    approve: [desk.refund] # each call waits for a person, who sees its exact arguments
  technical:
    instructions: |
      You solve technical problems. Search the help articles first, and answer only from what you find.
      Hand questions about orders or money to billing.
    tools: [desk.search_help]

# A customer's next message goes to the agent who last answered them.
steps:
  - id: triage
    name: Triage
    type: agent_call
    no_auto_start: true
    input_allowlist: [human]

  - id: billing
    name: Billing
    description: Orders, charges and refunds.
    type: agent_call
    no_auto_start: true
    input_allowlist: [human, triage, technical]

  - id: technical
    name: Technical
    description: Faults, set-up and how-to questions.
    type: agent_call
    no_auto_start: true
    input_allowlist: [human, triage, billing]
