name: "F3 G3: in a chat, a message waits for the open task, and after a rejection gets a task of its own"
graph:
  steps:
    - {id: chat, type: agent, no_auto_start: true}
    - {id: ask, type: human, depends_on: [chat]}
    - {id: send, type: lua, depends_on: [ask], script: "return {text = steps.chat.result.message}"}
replies: {chat: [First draft., Second draft.]}
then:
  - chat_resume: {text: Write., message_id: m1}
  - chat_resume: {text: Shorter., message_id: m2}
  - expect: {waiting: awaiting_human, inbox: [{message_id: m2, text: Shorter.}]}
  - task_answer: {task_id: t1, approved: false}
  - expect: {steps: {send: {turns: 0}}, tasks: [{task_id: t2}]}
  - task_answer: {task_id: t2, approved: true}
expect: {waiting: awaiting_chat, outcome: null, steps: {send: {turns: 1, result: {text: Second draft.}}}}
