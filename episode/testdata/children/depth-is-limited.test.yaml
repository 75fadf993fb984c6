name: A graph that calls itself fails at eight deep
graph: &self {steps: [{id: again, type: workflow, workflow_id: self}]}
graphs: {self: *self}
expect: {status: failed, error: {code: WORKFLOW_CALL_FAILED, step: again}}
