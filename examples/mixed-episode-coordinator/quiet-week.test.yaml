name: The episode closes even when nobody invites the analyst
graph: graph.yaml
trigger_payload: {signups: [100, 102]}
replies:
  coordinator: [Sign-ups are steady.]
expect:
  status: completed
  steps:
    analyst: {status: skipped, skip_reason: out_of_scope}
  output: {change_percent: 2, note: Sign-ups are steady.}
