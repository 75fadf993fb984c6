name: A script reads steps by any spelling, and input over its defaults
graph:
  params: {unit: kg, count: 1}
  steps:
    - {id: first-step, type: lua, script: "return {rows = {{n = 7}}, name = 'x'}"}
    - id: read
      type: lua
      depends_on: [first-step]
      script: |
        local key, names = "first-step", {}
        return {a = steps.first_step.result.rows[1].n, b = steps["first-step"].result.name:upper(), amount = input.count .. input.unit, id = run.external_id}
    - {id: any, type: lua, depends_on: [read], script: "local key = 'first-step' return {n = steps[key].result.rows[1].n, unit = _G['in' .. 'put'].unit}"}
trigger_payload: {count: 3}
external_id: order-9
expect: {steps: {read: {result: {a: 7, b: X, amount: 3kg, id: order-9}}, any: {result: {n: 7, unit: kg}}}}
