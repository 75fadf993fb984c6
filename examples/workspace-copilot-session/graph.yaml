# A chat. Each message is a grant to chat_agent; between messages the run is
# paused, costs nothing and survives restarts.
name: workspace-copilot-session
description: A chat with one agent, chosen at the start.

# Choose with --input '{"agent_id": "editor"}'. Agents under `agents` in the
# worker's troupe.yaml can be chosen too, such as one for each tenant.
agents:
  copilot:
    instructions: You help people plan and write up their work. Be brief, and say so when you do not know.
  editor:
    instructions: You edit the text that you are given for clarity and brevity, and keep its meaning.

steps:
  - id: chat_agent
    name: Copilot
    type: agent_call
    agent_id: '{{input.agent_id | "copilot"}}'
    no_auto_start: true
    input_allowlist: [human]
