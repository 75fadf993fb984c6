name: A polling loop whose tool is ready on the third call makes three
graph:
  steps:
    - id: poll
      type: while
      while_mode: until
      while_max_iterations: 9
      while_condition: '{{body.check.state == "ready"}}'
      while_body_steps: [{id: check, type: mcp, tool_name: job, tool_args: {try: "{{while.iteration}}"}}]
tools: {job: [{state: busy}, {state: busy}, {state: ready}]}
expect:
  output:
    iterations: 3
    iteration_count: 3
    max_iterations: 9
    stopped_reason: condition
    last: {check: {state: ready}}
    iteration_records: [{iteration: 0}, {iteration: 1}, {iteration: 2, body: {check: {state: ready}}}]
