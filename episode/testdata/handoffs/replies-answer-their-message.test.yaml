name: "G5: replies stand under their message's id, and an inner agent's handoff is not one"
graph:
  steps:
    - {id: desk, type: agent, no_auto_start: true, input_allowlist: [human, expert]}
    - {id: expert, type: agent, no_auto_start: true, input_allowlist: [desk]}
replies:
  desk: [{message: I will ask., handoff: {to: expert}}, It is 42., Bye.]
  expert: [{message: Tell them 42., handoff: {to: desk}}]
then:
  - chat_resume: {text: "What is it?", message_id: m1}
  - chat_resume: {text: Thanks., message_id: m2}
expect:
  messages:
    - {role: user, step: desk, text: "What is it?", message_id: m1}
    - {role: assistant, step: desk, text: I will ask., message_id: m1}
    - {role: assistant, step: desk, text: It is 42., message_id: m1}
    - {role: user, text: Thanks., message_id: m2}
    - {role: assistant, text: Bye., message_id: m2}
