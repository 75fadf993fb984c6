import { diff3Merge } from "node-diff3";
import {
  type Document,
  isAlias,
  isCollection,
  isNode,
  isScalar,
  isSeq,
  Pair,
  parseDocument,
  Scalar,
  visit,
  YAMLMap,
  YAMLSeq,
} from "yaml";
import { exact, isFields } from "../json";
import type { Path, Syntax } from "./syntax";

function load(source: string, schema: "core" | "failsafe"): Document {
  const doc = parseDocument(source, { schema, merge: schema === "core" });
  if (doc.errors[0]) throw new Error(doc.errors[0].message.split(":\n")[0]);
  return doc;
}

function read(source: string): unknown {
  const doc = load(source, "core");
  visit(doc, {
    Scalar(key, node) {
      if (key !== "key" && typeof node.value === "number") node.value = exact(node.value, node.source ?? "");
    },
  });
  return doc.toJS();
}

function scalar(text: string, type: Scalar.Type): Scalar {
  return Object.assign(new Scalar(text), { type });
}

// Edits use the failsafe schema, where every scalar is its own text and so is
// written back as it was. A new string is quoted if it could read as anything else.
function toNode(value: unknown): Scalar | YAMLSeq | YAMLMap {
  if (Array.isArray(value)) {
    const items = value.map(toNode);
    return Object.assign(new YAMLSeq(), { items, flow: items.every(isScalar) });
  }
  if (isFields(value)) {
    const items = Object.entries(value).map(([key, member]) => new Pair(toNode(key), toNode(member)));
    return Object.assign(new YAMLMap(), { items });
  }
  if (typeof value !== "string") return scalar(JSON.stringify(value), "PLAIN");
  if (value.includes("\n")) return scalar(value, "BLOCK_LITERAL");
  const plain = /^\p{L}/u.test(value) && !/^(true|false|null|yes|no|on|off|y|n)$/i.test(value);
  return scalar(value, plain ? "PLAIN" : "QUOTE_DOUBLE");
}

function refuseShared(doc: Document, path: Path) {
  for (let length = 1; length <= path.length; length++) {
    const node = doc.getIn(path.slice(0, length), true);
    if ((isNode(node) && node.anchor) || (isAlias(node) && length < path.length)) {
      throw new Error("This part is shared through a YAML anchor. Change it in the source view.");
    }
  }
}

function write(doc: Document, path: Path, value: unknown) {
  refuseShared(doc, path);
  if (value === undefined) {
    if (doc.hasIn(path)) doc.deleteIn(path);
    return;
  }
  const parent = doc.getIn(path.slice(0, -1), true);
  if (!isCollection(parent)) return write(doc, path.slice(0, -1), { [String(path.at(-1))]: value });
  const [old, node] = [doc.getIn(path, true), toNode(value)];
  if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore });
  if (isSeq(parent) && parent.items.length === 0 && isFields(value)) parent.flow = false;
  if (isScalar(old) && isScalar(node)) Object.assign(old, { value: node.value, type: node.type });
  else parent.set(path.at(-1), node);
}

function print(doc: Document, source: string): string {
  return doc.toString({
    lineWidth: 0,
    flowCollectionPadding: false,
    indent: /^[^\s#].*:\n( +)\S/m.exec(source)?.[1]?.length ?? 2,
    indentSeq: !/^- /m.test(source),
  });
}

const mergedLines = 3000;

// Printing tidies the whole file. Merging against the file printed unchanged
// keeps the author's own layout on every line that the edit did not touch.
function set(source: string, path: Path, value: unknown): string {
  const doc = load(source, "failsafe");
  const before = print(doc, source);
  write(doc, path, value);
  const after = print(doc, source);
  const own = source.split("\n");
  if (before === source || own.length > mergedLines) return after;
  const merged = diff3Merge(own, before.split("\n"), after.split("\n"))
    .flatMap((region) => region.ok ?? region.conflict?.b ?? [])
    .join("\n");
  try {
    return print(load(merged, "failsafe"), source) === after ? merged : after;
  } catch {
    return after;
  }
}

export const yaml: Syntax = { read, set };
