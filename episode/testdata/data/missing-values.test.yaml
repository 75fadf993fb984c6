name: A missing result is empty with a diagnostic, and a missing input fails the step
graph:
  steps:
    - {id: a, type: lua, script: "return {}"}
    - {id: soft, type: llm, depends_on: [a], prompt: "Say {{steps.a.result.word}}."}
    - {id: hard, type: llm, depends_on: [soft], prompt: "Say {{input.word}}."}
replies: {soft: [Nothing.]}
expect:
  error: {code: TEMPLATE_UNRESOLVED, step: hard}
  diagnostics: ["step soft: prompt: no value for steps.a.result.word"]
