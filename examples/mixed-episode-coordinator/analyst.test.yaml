name: The report waits for the analyst and the coordinator's second turn
graph: graph.yaml
replies:
  coordinator:
    - {message: "Why the drop?", handoff: {to: analyst}}
    - The form is broken.
  analyst:
    - {message: Probably the form., handoff: {to: coordinator}}
expect:
  status: completed
  order: [figures, coordinator, analyst, coordinator, report]
  output: {change_percent: -54, note: The form is broken.}
