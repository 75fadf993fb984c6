name: A double charge goes to billing, and technical never runs
graph: graph.yaml
trigger_steps:
  router: {human_message: {text: I was charged twice}}
replies:
  router:
    - handoff: {to: billing, payload: {summary: Charged twice.}}
  billing: [We will refund the duplicate.]
expect:
  status: completed
  order: [router, billing, report]
  steps:
    technical: {status: skipped, skip_reason: out_of_scope}
  output: {handled_by: billing, answer: We will refund the duplicate.}
