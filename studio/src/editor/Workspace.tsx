import { useState } from "react";
import type { Issue, Link } from "../api/types";
import { Canvas } from "../canvas/Canvas";
import type { Card } from "../canvas/StepNode";
import { flatten, names, type Step } from "../draft/Graph";
import type { Path } from "../draft/syntax";
import { count } from "../format";
import { focusSoon } from "../hooks";
import { messageOf } from "../json";
import { say } from "../ui/live";
import { Empty, Problem, Switch } from "../ui/parts";
import { Findings } from "./Findings";
import { Source } from "./Source";
import { type Edit, SpecField } from "./SpecField";
import { AddStep, StepList } from "./StepList";
import { StepPanel } from "./StepPanel";
import { stepTypes } from "./stepTypes";
import type { useDraft, useValidation } from "./useDraft";

interface Props {
  file: string;
  draft: ReturnType<typeof useDraft>;
  validation: ReturnType<typeof useValidation>;
}

function toCard(step: Step, issues: Issue[]): Card {
  const errors = issues.filter((issue) => issue.severity === "error");
  const worst = errors.length > 0 ? errors : issues;
  const mark = worst[0] && { state: worst[0].severity, text: count(worst.length, worst[0].severity) };
  return { ...step, gated: step.fields.no_auto_start === true, terminal: step.fields.terminal === true, mark };
}

/** The list, the canvas or source, and the step panel: three views of one text. */
export function Workspace({ file, draft, validation }: Props) {
  const graph = typeof draft.graph === "string" ? undefined : draft.graph;
  const [view, setView] = useState<"Canvas" | "Source">(graph ? "Canvas" : "Source");
  const [pickedKey, setPickedKey] = useState<string>();
  const [pickedLink, setPickedLink] = useState<Link>();
  const [target, setTarget] = useState<Issue>();
  const [fault, setFault] = useState<string>();

  const top = graph?.steps ?? [];
  const all = flatten(top);
  const picked = all.find((step) => step.key === pickedKey);
  const issues = validation.result?.issues ?? [];
  const byStep = Map.groupBy(issues, (issue) => issue.step);
  const issuesOf = (step: Step) => flatten([step]).flatMap(({ id }) => byStep.get(id) ?? []);
  const cardOf = (step: Step) => toCard(step, issuesOf(step));
  const links: Link[] = [
    ...top.flatMap((step) =>
      names(step.fields.depends_on).map((from) => ({ from, to: step.id, kind: "dependency" as const })),
    ),
    ...(validation.result?.outline?.links.filter((link) => link.kind !== "dependency") ?? []),
  ];

  const edit: Edit = (change, topic) => {
    try {
      const next = graph && change(graph);
      if (next) draft.change(next.source, topic);
      setFault(undefined);
      return next;
    } catch (error) {
      setFault(messageOf(error));
    }
  };
  const pick = (step: Step | undefined) => {
    setPickedKey(step?.key);
    setPickedLink(undefined);
    focusSoon("panel-title");
  };
  const add = (list: Path, type: string) => {
    const { stem = type, fresh } = stepTypes.get(type) ?? {};
    const next = edit((old) => old.addStep(list, stem, { type, ...fresh }));
    if (next) pick(next.stepsAt(list).at(-1));
  };
  const remove = (step: Step) => {
    if (!edit((old) => old.removeStep(step))) return;
    setPickedKey(undefined);
    focusSoon("steps");
    say(`${step.label} removed.`);
  };
  const depend = (from: string, to: string, present: boolean) => {
    const step = top.find(({ id }) => id === to);
    if (step) edit((old) => old.toggle([...step.path, "depends_on"], from, present));
    setPickedLink(undefined);
  };
  const show = (issue: Issue) => {
    const step = all.find(({ id }) => id === issue.step);
    if (step && view === "Canvas") return pick(step);
    setView("Source");
    setTarget({ ...issue });
  };

  return (
    <>
      <Problem error={fault} />
      <div className="workspace">
        <section className="steps" aria-labelledby="steps">
          <h2 id="steps" tabIndex={-1}>
            Steps
          </h2>
          <StepList steps={top} cardOf={cardOf} picked={picked} onPick={pick} />
          {graph && <AddStep label="Add step" onAdd={(type) => add([...graph.root, "steps"], type)} />}
        </section>
        <div className="stage">
          <div className="stage-bar">
            <Switch
              label="View"
              options={["Canvas", "Source"]}
              value={view}
              onChange={(next) => {
                setView(next);
                setTarget(undefined);
              }}
            />
            <code>{file}</code>
          </div>
          {view === "Source" ? (
            <Source
              file={file}
              source={draft.source}
              issues={issues}
              target={target}
              onChange={(text) => draft.change(text, "source")}
            />
          ) : graph ? (
            <Canvas
              cards={top.map(cardOf)}
              links={links}
              picked={picked?.id}
              onPick={(id) => pick(top.find((step) => step.id === id))}
              onConnect={(from, to) => depend(from, to, true)}
              onPickLink={setPickedLink}
            >
              {pickedLink?.kind === "dependency" && (
                <button
                  type="button"
                  className="danger canvas-action"
                  onClick={() => depend(pickedLink.from, pickedLink.to, false)}
                >
                  Remove the dependency of {pickedLink.to} on {pickedLink.from}
                </button>
              )}
            </Canvas>
          ) : (
            <div className="canvas">
              <Empty title="The file cannot be drawn">{String(draft.graph)}. Mend it in the source view.</Empty>
            </div>
          )}
          <Findings
            issues={validation.result?.issues}
            stale={validation.stale}
            error={validation.error}
            onPick={show}
          />
        </div>
        <section className="panel" aria-label={picked ? "Step panel" : "Graph panel"}>
          {graph && picked ? (
            <StepPanel
              key={picked.key}
              graph={graph}
              step={picked}
              issues={issuesOf(picked)}
              links={links}
              edit={edit}
              onAdd={add}
              onRemove={() => remove(picked)}
            />
          ) : (
            <div className="stack">
              <h2>Graph</h2>
              {graph && (
                <SpecField
                  spec={{ key: "description", label: "Description", kind: "text" }}
                  graph={graph}
                  at={[]}
                  edit={edit}
                />
              )}
              <small>Choose a step, in the list or on the canvas, to change what it does and when it runs.</small>
            </div>
          )}
        </section>
      </div>
    </>
  );
}
