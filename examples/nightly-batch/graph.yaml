# Walks 2,000 records, then asks a person to sign the summary off. It calls no model.
# If a record fails, `troupe retry` goes on without redoing the rest.
name: nightly-batch
description: Checks every invoice, and asks a person to approve the summary.

input_schema:
  type: object
  properties:
    count: {type: integer, minimum: 0, maximum: 10000, default: 2000}

steps:
  - id: invoices
    name: List the invoices
    type: lua_script # stands in for an mcp_call to your own system
    script: |
      local invoices = json.array()
      for i = 1, input.count do
        invoices[i] = {id = i, due = 1000, paid = i % 250 == 0 and 400 or 1000}
      end
      return {invoices = invoices}

  - id: reconcile
    name: Reconcile
    type: for_each
    depends_on: [invoices]
    for_each_items: "{{steps.invoices.result.invoices}}"
    for_each_max_parallel: 50
    for_each_body_steps:
      - id: balance
        type: lua_script
        script: return {owed = item.due - item.paid}

  - id: summary
    name: Sum up
    type: lua_script
    depends_on: [reconcile]
    script: |
      local unpaid, owed = 0, 0
      for _, entry in ipairs(steps.reconcile.result.results) do
        if entry.result.owed > 0 then unpaid, owed = unpaid + 1, owed + entry.result.owed end
      end
      return {checked = steps.reconcile.result.count, unpaid = unpaid, owed_cents = owed}

  - id: sign_off
    name: Sign off
    type: human_task
    depends_on: [summary]
    task_type: approval
    timeout_s: 72000 # 20 hours, so that a run ends before the next night's starts
    task_payload:
      title: Approve tonight's reconciliation?
      message: "{{steps.summary.result.unpaid}} of {{steps.summary.result.checked}} invoices are not fully paid."

  - id: record
    name: Record the result
    type: lua_script
    depends_on: [sign_off]
    script: return steps.summary.result
