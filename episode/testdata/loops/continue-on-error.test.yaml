name: Under continue_on_error a failed item is recorded, and a lost write fails instead of asking
graph:
  steps:
    - id: each
      type: for_each
      for_each_items: [a, b, c, d]
      for_each_max_parallel: 1
      for_each_error_policy: continue_on_error
      for_each_keep: errors
      for_each_body_steps: [{id: send, type: mcp, tool_name: send, tool_args: {to: "{{item}}"}}]
tools: {send: [{}, {$error: no such address}, {$lost: true}, {}]}
expect:
  status: completed
  output: {count: 4, succeeded_count: 2, failed_count: 2, results: [{index: 1, error: {code: MCP_TOOL_FAILED}}, {index: 2, error: {code: OUTCOME_UNKNOWN}}]}
