// The API's shapes, as far as Studio reads them. /openapi.json has them whole.

export interface Info {
  temporal_ui?: string;
}

export interface Template {
  name: string;
  description: string;
}

export interface Workflow {
  name: string;
  draft?: string;
  file?: string;
  description?: string;
  latest_version?: number;
}

export interface Draft {
  id: string;
  name: string;
  file: string;
  source: string;
  revision: string;
  replies_file?: string;
}

export interface Issue {
  code: string;
  severity: "error" | "warning";
  step?: string;
  message: string;
  line?: number;
  column?: number;
}

export interface OutlineStep {
  id: string;
  label: string;
  type: string;
  gated?: boolean;
  terminal?: boolean;
  grantable?: boolean;
}

export interface Link {
  from: string;
  to: string;
  kind: "dependency" | "handoff" | "data";
}

export interface Outline {
  steps: OutlineStep[];
  links: Link[];
  chat?: boolean;
}

export interface Validation {
  valid: boolean;
  issues: Issue[];
  outline?: Outline;
}

export interface Version {
  name: string;
  version: number;
  published_at: number;
  created?: boolean;
  outline?: Outline;
}

export type RunState = "running" | "paused" | "completed" | "failed" | "stopped";

export interface Summary {
  run_id: string;
  graph?: string;
  status: RunState;
  waiting?: string;
  outcome?: string;
  parent_run_id?: string;
  started_at?: number;
  ended_at?: number;
}

export interface Failure {
  code: string;
  message: string;
  step?: string;
}

export interface StepStatus {
  status: string;
  skip_reason?: string;
  turns: number;
  result?: unknown;
  error?: Failure;
  progress?: { done: number; total: number };
}

export interface Task {
  task_id: string;
  run_id: string;
  kind: string;
  step: string;
  title: string;
  tool?: string;
  payload: unknown;
  opened_at: number;
  deadline?: number;
}

export interface Status extends Summary {
  attempt: number;
  mode: string;
  version?: number;
  scripted?: boolean;
  detail?: string;
  grantable?: string[];
  output?: unknown;
  error?: Failure;
  steps: Record<string, StepStatus>;
  custom: {
    episode: { in_scope: Record<string, boolean> | null; runtime_depends_on: Record<string, string[]> | null };
  };
  input?: unknown;
  tasks: Task[] | null;
  refused: { code: string; message: string; message_id?: string }[] | null;
  inbox: { message_id?: string; text?: string }[] | null;
  usage: { tokens_in: number; tokens_out: number };
  seq: number;
  truncated?: boolean;
}

export interface Message {
  seq: number;
  role: string;
  step: string;
  label?: string;
  text: string;
  message_id?: string;
}

export interface RunEvent {
  type: string;
  at: number;
  seq?: number;
  runId?: string;
  parentRunId?: string;
  parentStepId?: string;
  stepId?: string;
  responseId?: string;
  toolId?: string;
  approvalId?: string;
  interactionId?: string;
  label?: string;
  kind?: string;
  attempt?: number;
  turn?: number;
  done?: number;
  total?: number;
  message?: string;
  delta?: string;
  text?: string;
  internal?: boolean;
  outcome?: string;
  error?: string;
  from?: string;
  to?: string;
  reason?: string;
}

export interface Announcement {
  channel: "polite" | "assertive";
  text: string;
}
