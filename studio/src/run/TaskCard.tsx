import { useId, useState } from "react";
import { path, post } from "../api/client";
import type { Task } from "../api/types";
import { when, words } from "../format";
import { focusSoon, useAction } from "../hooks";
import { isFields, parse, parseObject, pretty } from "../json";
import { TextField } from "../ui/fields";
import { say } from "../ui/live";
import { Problem, Value } from "../ui/parts";

export function taskKey(task: Task): string {
  return JSON.stringify([task.run_id, task.task_id, task.opened_at]);
}

const wordings = {
  call: { yes: "Approve", no: "Reject", more: "Edit the arguments", result: "Arguments" },
  lost: { yes: "Repeat the call", no: "Fail the call", more: "Supply the outcome instead", result: "Outcome" },
  task: { yes: "Approve", no: "Reject", more: "Add data to the answer", result: "Result" },
};

interface Props {
  task: Task;
  inInbox?: boolean;
  onAnswered(): void;
}

export function TaskCard({ task, inInbox, onAnswered }: Props) {
  const id = useId();
  const kind = task.kind === "outcome_unknown" ? "lost" : task.tool ? "call" : "task";
  const wording = wordings[kind];
  const { title: _, message, description, ...rest } = isFields(task.payload) ? task.payload : { payload: task.payload };
  const details = task.tool ? rest.arguments : rest;
  const original = kind === "call" ? pretty(details) : "";
  const [comment, setComment] = useState("");
  const [result, setResult] = useState(original);
  const edited = result !== original && result.trim() !== "";
  const action = useAction();
  const answer = (approved: boolean) =>
    action.run(async () => {
      const read = () => (kind === "lost" ? parse(result) : parseObject(wording.result, result));
      if (approved && kind === "call" && result.trim() === "")
        throw new Error("Arguments is empty. Write {} for none.");
      const body = {
        approved,
        comment: comment || undefined,
        result: edited && (approved || kind === "task") ? read() : undefined,
      };
      await post(path`runs/${task.run_id}/tasks/${task.task_id}/complete`, body);
      // A run's own page hears of the answer from the run.
      if (inInbox) say(approved ? "Approved." : "Rejected.");
      focusSoon(document.getElementById("message") ? "message" : "title");
      onAnswered();
    });
  return (
    <article className="box task stack" aria-labelledby={id}>
      <header>
        <h2 id={id}>{task.title}</h2>
        <small>
          {task.tool ?? words(task.kind)} · step {task.step} · asked {when(task.opened_at)}
          {task.deadline ? ` · due ${when(task.deadline)}` : ""}
          {inInbox && (
            <>
              {" · "}
              <a href={path`#/runs/${task.run_id}`}>Open the run</a>
            </>
          )}
        </small>
      </header>
      {kind === "lost" && <p>This call may already have taken effect. Find out before you repeat it.</p>}
      {[message, description].map(
        (text) =>
          text !== undefined &&
          text !== task.title && (
            <p key={pretty(text)} className="text">
              {typeof text === "string" ? text : pretty(text)}
            </p>
          ),
      )}
      {pretty(details) !== "{}" && <Value label={task.tool ? "Arguments" : "Details"} value={details} />}
      <details>
        <summary>{wording.more}</summary>
        <TextField label={`${wording.result} as JSON`} code rows={4} value={result} onChange={setResult} />
      </details>
      <TextField label="Comment (optional)" value={comment} onChange={setComment} />
      <Problem error={action.error} />
      <div className="row">
        <button type="button" className="primary" aria-describedby={id} onClick={() => answer(true)}>
          {edited && kind === "lost"
            ? "Use this outcome"
            : edited && kind === "call"
              ? "Approve as edited"
              : wording.yes}
        </button>
        <button type="button" className="danger" aria-describedby={id} onClick={() => answer(false)}>
          {wording.no}
        </button>
      </div>
    </article>
  );
}
