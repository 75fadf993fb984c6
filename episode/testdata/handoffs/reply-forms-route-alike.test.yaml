name: "H1: bare, fenced, after a think block, and with a fence inside, JSON routes alike"
graph:
  steps:
    - {id: a, type: agent, no_auto_start: true}
    - {id: b, type: agent, no_auto_start: true}
    - {id: c, type: agent, no_auto_start: true}
    - {id: d, type: agent, no_auto_start: true}
trigger_steps: {a: {}}
replies:
  a: ['{"message": "One.", "handoff": {"to": "b"}}']
  b: ["```json\n{\"message\": \"Two.\", \"handoff\": {\"to\": \"c\"}}\n```"]
  c: ["<think>Is it {\"done\": true}? No}.</think>\n{\"message\": \"Three.\", \"handoff\": {\"to\": \"d\"}}"]
  d: ["```\n{\"message\": \"Run ```ls``` now.\", \"done\": true}\n```"]
expect: {status: completed, output: {message: "Run ```ls``` now."}, order: [a, b, c, d]}
