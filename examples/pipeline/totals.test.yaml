name: Unpaid orders are left out of the report
graph: graph.yaml
trigger_payload:
  orders:
    - {id: B-1, cents: 100, paid: true}
    - {id: B-2, cents: 900, paid: false}
    - {id: B-3, cents: 250, paid: true}
expect:
  status: completed
  mode: connected
  output: {orders: 2, total_cents: 350, largest: B-3}
