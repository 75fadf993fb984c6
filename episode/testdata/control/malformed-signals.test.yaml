name: Malformed signals are recorded, and the run goes on
graph: {steps: [{id: chat, type: agent, no_auto_start: true}]}
replies: {chat: [Hello.]}
then:
  - chat_resume: Hello
  - chat_resume: null
  - chat_resume: {txt: Hello, message_id: m1}
  - chat_resume: {text: 7}
  - chat_resume: {text: " "}
  - entry_grant: {trigger_steps: []}
  - entry_grant: {trigger_steps: {chat: {human_message: Hello}}}
  - control: {command: halt}
  - task_answer: {task_id: t1, approved: "yes"}
  - chat_resume: {text: Hello, message_id: m2}
expect:
  steps: {chat: {status: completed, turns: 1}}
  refused:
    - {code: invalid_payload, message: 'chat_resume: the payload must be a JSON object such as {"text": "Hello"}'}
    - {code: invalid_payload}
    - {code: invalid_payload, message_id: m1}
    - {code: invalid_payload}
    - {code: invalid_payload}
    - {code: invalid_payload}
    - {code: invalid_payload, step: chat}
    - {code: invalid_payload, message: 'control: command must be pause, resume or stop, but is "halt"'}
    - {code: invalid_payload}
