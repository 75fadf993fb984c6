import { expect, test } from "vitest";
import type { RunEvent } from "../api/types";
import { History, type Span } from "./History";

function after(events: Omit<RunEvent, "at">[]): History {
  const history = new History("r");
  for (const [at, event] of events.entries()) history.take({ runId: "r", at, ...event });
  return history;
}

function lines(spans: Span[]): string[] {
  return spans.flatMap((span) => [`${span.label}: ${span.state}`, ...lines(span.children).map((line) => `  ${line}`)]);
}

test("attempts, loop items and child runs nest under their steps", () => {
  const { roots } = after([
    { type: "step.started", stepId: "each" },
    { type: "step.started", stepId: "each[0].call", label: "call", parentStepId: "each" },
    { type: "tool.started", stepId: "each[0].call", toolId: "t1", label: "crm.read" },
    { type: "step.retrying", stepId: "each[0].call", attempt: 2 },
    { type: "run.started", runId: "child", label: "Child", parentStepId: "each[0].call" },
    { type: "run.completed", runId: "child" },
    { type: "step.completed", stepId: "each[0].call" },
    { type: "step.skipped", stepId: "each[1].call", label: "call", reason: "skip_when" },
  ]);
  expect(lines(roots)).toEqual([
    "each: running",
    "  call, item 0: retried",
    "    crm.read: interrupted",
    "  call, item 0, attempt 2: completed",
    "    Child: completed",
    "  call, item 1: skipped",
  ]);
});

test("streamed text is dropped when its call is retried, or turns out not to be a reply", () => {
  const begun = [
    { type: "response.started", responseId: "a", label: "Desk" },
    { type: "response.text.delta", responseId: "a", delta: "Half" },
  ];
  const text = (last: Omit<RunEvent, "at">) => after([...begun, last]).streaming.get("a")?.text;
  expect(text({ type: "response.text.delta", responseId: "a", delta: " more" })).toBe("Half more");
  expect(text({ type: "response.retrying", responseId: "a" })).toBe("");
  expect(text({ type: "response.completed", responseId: "a", internal: true })).toBeUndefined();
});
