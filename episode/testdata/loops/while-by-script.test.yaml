name: A while reads its previous iteration, and stops at its limit
graph:
  steps:
    - id: double
      type: while
      while_mode: while
      while_max_iterations: 4
      while_eval_script: "return {pass = body.next.result.n < 100}"
      while_body_steps: [{id: next, type: lua, script: "return {n = loop.iteration == 0 and 1 or loop.prev.next.n * 2}"}]
expect: {output: {iterations: 4, stopped_reason: max_iterations, last_body: {next: {n: 8}}}}
