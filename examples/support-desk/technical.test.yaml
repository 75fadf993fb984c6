name: A technical question needs no approval
graph: graph.yaml
trigger_steps:
  triage: {human_message: {text: I forgot my password.}}
replies:
  triage: [{handoff: {to: technical}}]
  technical:
    - $tool_calls: [{name: desk.search_help, arguments: {query: password}}]
    - Choose "Forgot password" on the sign-in page.
tools:
  desk.search_help: [{articles: [{title: Reset your password}]}]
expect:
  waiting: awaiting_chat
  tasks: []
  steps:
    technical: {status: completed}
    billing: {turns: 0}
