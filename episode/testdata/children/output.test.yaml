name: A child run gives its output, or the result that output_from names
graph:
  steps:
    - {id: whole, type: workflow, workflow_id: square, input: {n: 3}}
    - {id: part, type: workflow, depends_on: [whole], workflow_id: square, input: {n: "{{steps.whole.result.n}}"}, output_from: first}
graphs:
  square:
    steps:
      - {id: first, type: lua, script: "return {n = input.n}"}
      - {id: second, type: lua, depends_on: [first], script: "return {n = input.n * input.n}"}
expect: {status: completed, steps: {whole: {result: {n: 9}}}, output: {n: 9}}
