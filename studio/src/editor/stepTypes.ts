import type { Fields } from "../json";

export interface FieldSpec {
  key: string;
  label: string;
  /** The choices of a select, of which the first is the default, or else the kind of text. */
  kind: "line" | "text" | "code" | "json" | "number" | "list" | readonly string[];
  hint?: string;
}

interface StepType {
  name: string;
  stem: string;
  fresh: Fields;
  fields: FieldSpec[];
}

const model: FieldSpec = {
  key: "model",
  label: "Model",
  kind: "line",
  hint: "provider/name. Empty is the default model.",
};
const prompt: FieldSpec = {
  key: "prompt",
  label: "Prompt",
  kind: "text",
  hint: "May use {{input.name}} and {{steps.ID.result}}.",
};
const input: FieldSpec = { key: "input", label: "Input", kind: "json" };
const firstBody = [{ id: "work", type: "lua_script", script: "return { ok = true }" }];

export const agentFields: FieldSpec[] = [
  { key: "instructions", label: "Instructions", kind: "text" },
  model,
  { key: "tools", label: "Tools", kind: "list", hint: "server.tool patterns, with commas between." },
  { key: "approve", label: "Tools that need approval", kind: "list" },
];

export const skipWhen: FieldSpec = {
  key: "skip_when",
  label: "Skip when",
  kind: "line",
  hint: "Such as {{input.dry_run == true}}.",
};

export const stepTypes = new Map<string, StepType>(
  Object.entries({
    agent_call: {
      name: "Agent",
      stem: "agent",
      fresh: {},
      fields: [
        prompt,
        { key: "agent_id", label: "Agent id", kind: "line", hint: "Empty is the agent named like this step." },
      ],
    },
    llm_call: {
      name: "Model call",
      stem: "model",
      fresh: { prompt: "Summarise this: {{input}}" },
      fields: [
        prompt,
        { key: "system_prompt", label: "System prompt", kind: "text" },
        model,
        { key: "output_schema", label: "Output schema", kind: "json" },
      ],
    },
    mcp_call: {
      name: "Tool call",
      stem: "tool",
      fresh: {},
      fields: [
        { key: "tool_name", label: "Tool", kind: "line" },
        { key: "server", label: "Server", kind: "line", hint: "A tool server in the configuration." },
        { key: "tool_args", label: "Arguments", kind: "json" },
      ],
    },
    lua_script: {
      name: "Lua script",
      stem: "script",
      fresh: { script: "return { ok = true }" },
      fields: [{ key: "script", label: "Script", kind: "code", hint: "Reads input and steps, and returns a table." }],
    },
    human_task: {
      name: "Human task",
      stem: "approval",
      fresh: { task_payload: { title: "Go ahead?" } },
      fields: [
        { key: "task_payload", label: "Task payload", kind: "json" },
        { key: "on_reject", label: "On reject", kind: ["stop_branch", "fail_run", "continue"] },
        { key: "timeout_s", label: "Deadline in seconds", kind: "number" },
      ],
    },
    for_each: {
      name: "For each",
      stem: "each",
      fresh: { for_each_items: "{{input.items}}", for_each_body_steps: firstBody },
      fields: [
        {
          key: "for_each_items",
          label: "Items",
          kind: "json",
          hint: 'A list, or a template in quotes: "{{input.items}}".',
        },
        { key: "for_each_max_parallel", label: "Items at once", kind: "number" },
        { key: "for_each_error_policy", label: "When an item fails", kind: ["fail_fast", "continue_on_error"] },
      ],
    },
    while: {
      name: "Repeat",
      stem: "repeat",
      fresh: { while_condition: "{{body.work.ok}}", while_body_steps: firstBody },
      fields: [
        { key: "while_mode", label: "Mode", kind: ["until", "while"] },
        { key: "while_condition", label: "Condition", kind: "line" },
        { key: "while_max_iterations", label: "Most iterations", kind: "number" },
      ],
    },
    workflow_call: {
      name: "Child workflow",
      stem: "child",
      fresh: {},
      fields: [
        { key: "workflow_id", label: "Graph to call", kind: "line" },
        input,
        { key: "output_from", label: "Output from", kind: "line" },
      ],
    },
  } satisfies Record<string, StepType>),
);

export function typeName(type: string): string {
  return stepTypes.get(type)?.name ?? (type || "No type");
}
