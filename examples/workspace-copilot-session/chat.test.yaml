name: The chat pauses after each reply, and takes a repeated message once
graph: graph.yaml
trigger_payload: {agent_id: editor}
trigger_steps:
  chat_agent: {human_message: {text: Hello, message_id: m1}}
replies:
  chat_agent: [Hello. Paste your text., We ship on Monday.]
then:
  - expect: {status: paused, waiting: awaiting_chat}
  - - chat_resume: {text: It is on Monday that we will be shipping., message_id: m2}
    - chat_resume: {text: It is on Monday that we will be shipping., message_id: m2}
expect:
  status: paused
  waiting: awaiting_chat
  steps:
    chat_agent: {turns: 2, result: {message: We ship on Monday.}}
