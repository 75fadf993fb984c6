# The worker's side of the support desk. From the root of the repository, with no key:
#
#   troupe tools --config examples/support-desk/troupe.yaml
#   troupe chat examples/support-desk/graph.yaml --config examples/support-desk/troupe.yaml \
#     --replies examples/support-desk/model-replies.yaml
#
# With OPENAI_API_KEY, OPENAI_BASE_URL or ANTHROPIC_API_KEY set, leave out --replies.
mcp_servers:
  desk:
    command: go # runs in this file's folder
    args: [run, ./server, -ledger, "${DESK_LEDGER:-.troupe/refunds}"]
    approve: [refund] # no graph can loosen this
    idempotent: [refund] # the server pays once for each key, so a call whose answer is lost may be repeated
