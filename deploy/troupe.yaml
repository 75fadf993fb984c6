# The configuration of the workers and the API in docker-compose.yml.
# Add providers, mcp_servers and agents here: see docs/configuration.md.
blobs: ${TROUPE_BLOBS}
