import type { RunEvent } from "../api/types";

/** A line of the timeline: a turn or attempt of a step, or something that happened within one. */
export interface Span {
  key: number;
  label: string;
  icon: string;
  state: string;
  note?: string | undefined;
  start: number;
  end?: number;
  childRun?: string | undefined;
  children: Span[];
  siblings: Span[];
  event: RunEvent;
}

/** A reply that is still being written. */
export interface Streaming {
  label: string;
  text: string;
  /** The seq of its completion, after which the conversation has it. */
  doneAt?: number | undefined;
}

const icons: Record<string, string> = {
  response: "llm_call",
  tool: "mcp_call",
  approval: "human_task",
  interaction: "human_task",
  run: "workflow_call",
  handoff: "handoff",
  grant: "gate",
  refused: "alert",
  episode: "flag",
};

function identity(family: string, event: RunEvent): string {
  const { stepId, responseId, toolId, approvalId, interactionId, runId } = event;
  const ids: Record<string, string | undefined> = {
    step: stepId,
    response: responseId,
    tool: toolId,
    approval: approvalId,
    interaction: interactionId,
    run: runId,
  };
  return `${family} ${ids[family]}`;
}

/** Reads an id such as each[3].fetch. A skipped step has nothing else to say where it belongs. */
function placeInLoop(event: RunEvent) {
  const [, loop = "", item] = /^(.+)\[(\d+)\]\.[^[]+$/.exec(event.stepId ?? "") ?? [];
  return { loop, item };
}

function labelOf(family: string, event: RunEvent): string {
  const label = event.label ?? event.stepId ?? family;
  if (family === "response") return "Model call";
  if (family !== "step") return label;
  const { item } = placeInLoop(event);
  if (item !== undefined) return `${label}, item ${item}`;
  return (event.turn ?? 1) > 1 ? `${label}, turn ${event.turn}` : label;
}

/** What a run's events add up to. It changes in place, at a constant cost for each event. */
export class History {
  readonly roots: Span[] = [];
  readonly streaming = new Map<string, Streaming>();
  seq = 0;
  private readonly latest = new Map<string, Span>();
  private spans = 0;

  constructor(private readonly runID: string) {}

  take(event: RunEvent) {
    this.seq = event.seq ?? this.seq;
    const [family = "", verb = ""] = event.type.split(".");
    if (family === "response") this.stream(verb, event);
    if (verb === "text" || this.milestone(event) || (family === "run" && event.runId === this.runID)) return;
    const id = identity(family, event);
    if (verb === "started" || verb === "requested" || verb === "skipped") {
      const parent = this.latest.get(
        `step ${event.parentStepId ?? (family === "step" ? placeInLoop(event).loop : event.stepId)}`,
      );
      const span = this.add(
        parent?.children ?? this.roots,
        event,
        labelOf(family, event),
        verb === "requested" ? "waiting" : "running",
      );
      if (family === "run") span.childRun = event.runId;
      this.latest.set(id, span);
    }
    const span = this.latest.get(id);
    if (!span || verb === "started" || verb === "requested") return;
    if (verb === "progress") {
      span.note = event.total
        ? `${event.done ?? 0} of ${event.total}`
        : (event.message ?? (event.attempt ? `attempt ${event.attempt}` : undefined));
      return;
    }
    this.close(span, event.at, verb === "retrying" ? "retried" : (event.outcome ?? verb));
    span.note = event.error ?? event.reason?.replaceAll("_", " ") ?? span.note;
    if (verb === "retrying") {
      const label = `${labelOf(family, span.event)}, attempt ${event.attempt ?? 2}`;
      const next = this.add(span.siblings, { ...span.event, at: event.at }, label, "running");
      next.childRun = span.childRun;
      this.latest.set(id, next);
    }
  }

  private close(span: Span, at: number, state: string) {
    Object.assign(span, { end: at, state });
    for (const child of span.children) if (child.end === undefined) this.close(child, at, "interrupted");
  }

  private add(siblings: Span[], event: RunEvent, label: string, state: string): Span {
    const family = event.type.split(".")[0] ?? "";
    const icon = family === "step" ? (event.kind ?? "") : (icons[family] ?? "");
    const span = { key: this.spans++, label, icon, state, start: event.at, children: [], siblings, event };
    siblings.push(span);
    return span;
  }

  private milestone(event: RunEvent): boolean {
    const own = event.runId === this.runID;
    const labels: Record<string, string | false> = {
      handoff: `${event.from} handed off to ${event.to}`,
      "grant.admitted": `${event.text ? "Message" : "Grant"} to ${event.to}`,
      refused: "Refused",
      "episode.closed": "Episode closed",
      "run.retrying": own && `Run retried, attempt ${event.attempt}`,
      gap: "Earlier events are no longer kept",
    };
    const label = labels[event.type];
    if (label)
      Object.assign(this.add(this.roots, event, label, ""), { end: event.at, note: event.text ?? event.message });
    return Boolean(label);
  }

  private stream(verb: string, { responseId = "", label = "", internal, delta = "", text = "", seq }: RunEvent) {
    const open = this.streaming.get(responseId);
    if (verb === "started" && !internal) this.streaming.set(responseId, { label, text: "" });
    else if (!open) return;
    else if (verb === "text") open.text += open.doneAt ? "" : delta;
    else if (verb === "retrying") open.text = "";
    else if (verb === "completed" && !internal) Object.assign(open, { text, doneAt: seq });
    else this.streaming.delete(responseId);
  }
}
