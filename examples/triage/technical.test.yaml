name: A handoff without a summary is refused, and the router corrects it
graph: graph.yaml
trigger_steps:
  router: {human_message: {text: I cannot sign in}}
replies:
  router:
    - handoff: {to: technical}
    - handoff: {to: technical, payload: {summary: Cannot sign in.}}
  technical: [Reset your password from the sign-in page.]
expect:
  status: completed
  refused: [{code: invalid_payload, from: router, step: technical}]
  output: {handled_by: technical, answer: Reset your password from the sign-in page.}
