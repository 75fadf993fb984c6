name: "F1: an empty reply fails the step, with the reason"
graph: {steps: [{id: a, type: agent, no_auto_start: true}]}
trigger_steps: {a: {}}
replies: {a: [""]}
expect:
  status: failed
  error: {code: LLM_REQUEST_FAILED, message: "step a: the model gave an empty reply; check its prompt and the token limit in llm_params"}
