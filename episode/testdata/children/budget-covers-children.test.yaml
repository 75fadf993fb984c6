name: The budget covers a child's tokens
graph:
  settings: {budget: {max_tokens: 2}}
  steps: [{id: call, type: workflow, workflow_id: talk}]
graphs: {talk: {steps: [{id: say, type: llm, prompt: Speak.}]}}
replies: {say: [This answer is a good deal longer than two tokens.]}
expect: {error: {code: BUDGET_EXCEEDED, step: call}}
