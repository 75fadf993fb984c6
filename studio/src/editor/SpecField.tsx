import { useState } from "react";
import { type Graph, names } from "../draft/Graph";
import type { Path } from "../draft/syntax";
import { capital, words } from "../format";
import { messageOf, parse, pretty } from "../json";
import { SelectField, TextField } from "../ui/fields";
import type { FieldSpec } from "./stepTypes";

/** Applies a change to the draft, or shows why it cannot and gives undefined. */
export type Edit = (change: (graph: Graph) => Graph, topic?: string) => Graph | undefined;

function toText(kind: FieldSpec["kind"], value: unknown): string {
  if (value === undefined || value === null) return "";
  if (kind === "list") return names(value).join(", ");
  return kind !== "json" && typeof value === "string" ? value : pretty(value);
}

function toValue(kind: FieldSpec["kind"], text: string): unknown {
  if (text.trim() === "") return undefined;
  if (kind === "list") return text.split(/[,\s]+/).filter(Boolean);
  if (kind === "number" && !/^\s*(0|[1-9]\d*)(\.\d+)?\s*$/.test(text)) throw new Error("write a number, such as 10");
  return kind === "json" || kind === "number" ? parse(text) : text;
}

const rows: Record<string, number> = { text: 3, code: 6, json: 4 };

/** One field of the object at a path. What is typed reaches the draft as soon as it makes sense. */
export function SpecField({ spec, graph, at, edit }: { spec: FieldSpec; graph: Graph; at: Path; edit: Edit }) {
  const { kind, label } = spec;
  const path = [...at, spec.key];
  const stored = toText(kind, graph.get(path));
  // Typed text stands only while the draft holds what it held then, so that an undo shows.
  const [typed, setTyped] = useState<{ text: string; stored: string; fault?: string }>();
  const mine = typed?.stored === stored ? typed : undefined;
  const onChange = (text: string) => {
    try {
      const value = toValue(kind, text);
      const next = edit((old) => old.set(path, value), path.join());
      if (next) setTyped({ text, stored: toText(kind, next.get(path)) });
    } catch (error) {
      setTyped({ text, stored, fault: `Not in the draft yet: ${messageOf(error)}` });
    }
  };
  if (typeof kind !== "string") {
    const options = kind.map((option) => [option, capital(words(option))] as const);
    return <SelectField label={label} value={stored || String(kind[0])} options={options} onChange={onChange} />;
  }
  return (
    <TextField
      label={label}
      hint={mine?.fault ?? spec.hint}
      invalid={mine?.fault !== undefined}
      value={mine?.text ?? stored}
      rows={rows[kind]}
      code={kind !== "text"}
      onChange={onChange}
    />
  );
}
