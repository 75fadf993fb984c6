import {
  applyEdits,
  findNodeAtLocation,
  modify,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { exact } from "../json";
import type { Path, Syntax } from "./syntax";

function load(source: string): Node {
  const errors: ParseError[] = [];
  const root = parseTree(source, errors, { allowTrailingComma: true });
  if (root && !errors[0]) return root;
  const line = source.slice(0, errors[0]?.offset).split("\n").length;
  throw new Error(`${errors[0] ? printParseErrorCode(errors[0].error) : "No value"} at line ${line}`);
}

function read(source: string): unknown {
  const plain = (node: Node): unknown => {
    const children = node.children ?? [];
    switch (node.type) {
      case "object":
        return Object.fromEntries(children.map((member) => plain(member) as [string, unknown]));
      case "array":
      case "property":
        return children.map(plain);
      case "number":
        return exact(node.value, source.slice(node.offset, node.offset + node.length));
      default:
        return node.value;
    }
  };
  return plain(load(source));
}

// The library's own removal takes a neighbour's comment with it. This cuts the member and one comma.
function remove(source: string, path: Path): string {
  const found = findNodeAtLocation(load(source), [...path]);
  const node = found?.parent?.type === "property" ? found.parent : found;
  if (!node) return source;
  const gap = String.raw`(?:\s|//.*\n|/\*(?:(?!\*/)[^])*\*/)*`;
  const cutComma = (text: string) => text.replace(new RegExp(`^(${gap}),`), "$1");
  let head = source.slice(0, node.offset);
  const rest = source.slice(node.offset + node.length);
  const tail = cutComma(rest);
  const siblings = node.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(node) - 1];
  if (tail === rest && previous) {
    const end = previous.offset + previous.length;
    head = head.slice(0, end) + cutComma(head.slice(end));
  }
  if (/\n[ \t]*$/.test(head) && /^[ \t]*\n/.test(tail))
    return head.replace(/\n[ \t]*$/, "") + tail.replace(/^[ \t]*/, "");
  return tail === rest && !/\n[ \t]*$/.test(head) ? head.replace(/[ \t]+$/, "") + tail : head + tail.replace(/^ +/, "");
}

function set(source: string, path: Path, value: unknown): string {
  if (value === undefined) return remove(source, path);
  const indent = /^[ \t]+/m.exec(source)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length, eol: "\n" };
  return applyEdits(source, modify(source, [...path], value, { formattingOptions }));
}

export const jsonc: Syntax = { read, set };
