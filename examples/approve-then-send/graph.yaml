# Nothing is sent until a person approves the exact text, and it is never sent twice in silence.
# The tool comes from the MCP server that the worker's troupe.yaml calls "mail", or
# from replies.yaml when the run is given --replies.
name: approve-then-send
description: An email that is drafted, approved by a person and sent once.

input_schema:
  type: object
  properties:
    to: {type: string, default: customer@example.com}
    about: {type: string, default: Their order A-1001 will ship two days late.}

steps:
  - id: draft
    name: Draft the email
    type: llm_call
    system_prompt: You write short, plain emails to a shop's customers. Invent no facts.
    prompt: "Write an email that tells the customer this: {{input.about}}"
    output_schema:
      type: object
      required: [subject, body]
      properties:
        subject: {type: string}
        body: {type: string}

  - id: approve
    name: Approve the email
    type: human_task
    depends_on: [draft]
    task_type: approval
    timeout_s: 259200 # three days
    task_payload:
      title: Send this email to {{input.to}}?
      subject: "{{steps.draft.result.subject}}"
      body: "{{steps.draft.result.body}}"

  - id: send
    name: Send the email
    type: mcp_call
    depends_on: [approve]
    server: mail
    tool_name: send_email
    tool_args:
      to: "{{input.to}}"
      # The approver may edit either: troupe approve RUN TASK --result '{"body": "…"}'
      subject: "{{steps.approve.result.subject | steps.draft.result.subject}}"
      body: "{{steps.approve.result.body | steps.draft.result.body}}"
