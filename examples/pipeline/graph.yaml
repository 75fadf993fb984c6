# A connected graph: every step runs once, when its dependencies have finished.
# It calls no model, so it needs no key and no scripted replies.
name: pipeline
description: Totals some orders and finds the largest, in parallel, then reports both.

params: # input defaults; replace them with --input
  orders:
    - {id: A-1001, cents: 4999, paid: true}
    - {id: A-1002, cents: 1250, paid: true}
    - {id: A-1003, cents: 8000, paid: false}

steps:
  - id: paid
    name: Keep paid orders
    type: lua_script
    script: |
      local paid = json.array()
      for _, order in ipairs(input.orders) do
        if order.paid then table.insert(paid, order) end
      end
      return {orders = paid}

  - id: total
    name: Add them up
    type: lua_script
    depends_on: [paid]
    script: |
      local cents = 0
      for _, order in ipairs(steps.paid.result.orders) do cents = cents + order.cents end
      return {cents = cents}

  - id: largest
    name: Find the largest
    type: lua_script
    depends_on: [paid]
    script: |
      local best = {cents = 0}
      for _, order in ipairs(steps.paid.result.orders) do
        if order.cents > best.cents then best = order end
      end
      return {id = best.id}

  - id: report
    name: Report
    type: lua_script
    depends_on: [total, largest]
    script: |
      return {
        orders = #steps.paid.result.orders,
        total_cents = steps.total.result.cents,
        largest = steps.largest.result.id,
      }
