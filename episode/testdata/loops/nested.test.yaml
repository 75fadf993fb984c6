name: Loops nest, bodies run by depends_on and then as listed, and results keep item order
graph:
  steps:
    - id: rows
      type: for_each
      for_each_items: "{{input.rows}}"
      for_each_body_steps:
        - {id: sum, type: lua, depends_on: [cells], script: "local n = 0 for _, r in ipairs(body.cells.results) do n = n + r.result.n end return {n = n, row = index}"}
        - id: cells
          type: for_each
          for_each_items: "{{item.cells}}"
          for_each_body_steps: [{id: scale, type: lua, script: "return {n = item * steps.rows.item.by}"}]
trigger_payload: {rows: [{by: 10, cells: [1, 2, 3]}, {by: 5, cells: null}, {by: 2, cells: [4]}]}
expect:
  output:
    count: 3
    max_parallel: 10
    succeeded_count: 3
    failed_count: 0
    results: [{index: 0, result: {n: 60, row: 0}}, {index: 1, result: {n: 0}, body: {cells: {count: 0, results: []}}}, {index: 2, result: {n: 8}}]
