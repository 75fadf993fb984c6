name: An answer that misses output_schema gets one repair
graph:
  steps:
    - {id: mended, type: llm, prompt: Rate it., output_schema: &score {type: object, required: [score], properties: {score: {type: integer}}, additionalProperties: false}}
    - {id: agent, type: agent, depends_on: [mended], output_schema: *score}
    - {id: broken, type: llm, depends_on: [agent], prompt: Rate it., output_schema: *score}
replies:
  mended: [Four., {score: 4}]
  agent: [{message: Five., score: 5}]
  broken: [{score: high}, {score: higher}]
expect:
  steps: {mended: {result: {score: 4}}, agent: {result: {score: 5, message: Five.}}}
  error: {code: OUTPUT_INVALID, step: broken}
