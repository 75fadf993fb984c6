# An autonomous episode: the router chooses who runs, and the report closes the run.
name: triage
description: A router hands a request to a specialist, and a report closes the episode.

agents:
  router:
    instructions: |
      You sort requests for a software company's support team. Never answer one yourself.
      Hand it off to exactly one specialist, with a summary that stands on its own.
      If neither clearly fits, choose technical.
  billing:
    instructions: |
      You are the billing specialist. Answer the customer in at most three sentences.
      You cannot see accounts, so say what happens next, and invent no amounts or dates.
      This is your only reply, so ask no questions.
  technical:
    instructions: |
      You are the technical specialist. Give the customer the most likely cause and what to try,
      in at most three sentences. This is your only reply, so ask no questions.

steps:
  - id: router
    name: Router
    type: agent_call
    no_auto_start: true # waits for a message or a grant
    input_allowlist: [human]

  # The router gets one handoff tool for each step that accepts it. The step's
  # description and input_schema describe that tool to the model.
  - id: billing
    name: Billing
    description: Charges, invoices, refunds and plans.
    type: agent_call
    no_auto_start: true
    input_allowlist: [router]
    input_schema: &request
      type: object
      required: [summary]
      properties:
        summary: {type: string, description: What the customer needs}

  - id: technical
    name: Technical
    description: Errors, outages, signing in and how-to questions.
    type: agent_call
    no_auto_start: true
    input_allowlist: [router]
    input_schema: *request

  - id: report
    name: Report
    type: lua_script
    depends_on: [billing, technical]
    join: any # whichever specialist ran
    terminal: true # closes the episode
    script: |
      local team = steps.billing and steps.billing.result and "billing" or "technical"
      return {handled_by = team, answer = steps[team].result.message}
