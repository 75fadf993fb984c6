name: Work that is sent back is reviewed again, and the report runs once, at the end
graph: graph.yaml
replies:
  benefits: [Jobs resume.]
  risks: [It costs more., It adds a database to run.]
  reviewer:
    - {message: Say why it costs more., handoff: {to: risks}}
    - Move the long jobs.
expect:
  status: completed
  order: [risks, reviewer, risks, reviewer, report]
  steps:
    benefits: {turns: 1}
    fact_checker: {status: skipped}
  output: {risks: It adds a database to run., verdict: Move the long jobs.}
