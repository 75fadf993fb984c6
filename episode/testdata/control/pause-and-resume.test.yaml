name: "F4: a paused run keeps messages in its inbox until it is resumed"
graph: {steps: [{id: chat, type: agent, no_auto_start: true}]}
replies: {chat: [Hello.]}
then:
  - control: {command: pause}
  - chat_resume: {text: Hi., message_id: m1}
  - expect: {status: paused, waiting: operator, steps: {chat: {turns: 0}}, inbox: [{message_id: m1}]}
  - control: {command: resume}
expect: {waiting: awaiting_chat, steps: {chat: {turns: 1}}, inbox: []}
