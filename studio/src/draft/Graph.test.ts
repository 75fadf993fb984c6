import { describe, expect, test } from "vitest";
import { parse, pretty } from "../json";
import { Graph, type Step } from "./Graph";

const yamlDraft = `# The desk.
name:   desk
x-owner: {team: billing,   pager: 0x1F, nothing: ~}
x-empty:
description: >-
  Folded over
  two lines.
steps:
  # First, the profile.
  - id: load # short
    type: lua
    x-limit: 9007199254740993
    x-ratio: 0.12345678901234567890
    script: |
      return {}

  - id: reply
    type: agent_call
    depends_on:
      - load # needs the profile
`;

const jsonDraft = `{
  // The desk.
  "x-limit": 9007199254740993,
  "steps": [
    {"id": "load", "type": "lua"}, // short
    {
      "id": "reply", /* inner */
      "type": "agent_call", // kind
      "depends_on": ["load"]
    },
  ]
}
`;

function step(graph: Graph, index: number): Step {
  return graph.steps[index] as Step;
}

test("a YAML edit changes its own line and no other", () => {
  const graph = new Graph("desk.yaml", yamlDraft);
  expect(graph.set(["steps", 1, "terminal"], true).source).toBe(`${yamlDraft}    terminal: true\n`);
  expect(graph.renameStep(step(graph, 0), "fetch").source).toBe(yamlDraft.replaceAll(" load #", " fetch #"));
});

test("a YAML file with its own indentation keeps it", () => {
  const source = "steps:\n- id: a\n  type: lua\n";
  expect(new Graph("g.yml", source).set(["steps", 0, "name"], "A").source).toBe(`${source}  name: A\n`);
});

test("a JSON removal keeps the comments beside it", () => {
  const graph = new Graph("desk.json", jsonDraft);
  expect(graph.toggle(["steps", 1, "depends_on"], "load", false).source).toBe(
    jsonDraft.replace(', // kind\n      "depends_on": ["load"]', " // kind"),
  );
  expect(graph.removeStep(step(graph, 1)).source).toContain("// short");
});

describe.each([
  ["desk.yaml", yamlDraft],
  ["desk.json", jsonDraft],
])("%s", (file, source) => {
  const graph = new Graph(file, source);

  test.each(
    [
      "true",
      "no",
      "007",
      "1e3",
      "~",
      "",
      " padded ",
      "a: b",
      "a #b",
      "{{input.x}}",
      "two\nlines\n",
      "  in\nout",
      "é",
      "*a",
      "tab\t",
      ["a, b", "null", "x\ny"],
      { "1": {}, "a b": [], "<<": 1, nested: [{ on: null }] },
      parse('{"big": 9007199254740993, "long": 0.12345678901234567890, "one": 1.0}'),
    ].map((value) => [value]),
  )("%j reads back as it was written", (value) => {
    for (const path of [
      ["steps", 0, "type"],
      ["steps", 1, "fresh"],
      ["agents", "reply", "model"],
    ]) {
      const edited = graph.set(path, value);
      expect(pretty(edited.get(path))).toBe(pretty(value));
      expect(edited.source).toContain("9007199254740993");
      expect(edited.source).toContain("The desk.");
    }
  });

  test("removing a step removes the dependencies on it", () => {
    const left = graph.removeStep(step(graph, 0)).steps;
    expect(left.map(({ fields }) => fields)).toEqual([{ id: "reply", type: "agent_call" }]);
  });

  test("removing a sender never opens a step to everyone", () => {
    const guarded = graph.toggle(["steps", 1, "input_allowlist"], "load", true);
    expect(step(guarded.removeStep(step(guarded, 0)), 0).fields.input_allowlist).toEqual(["load"]);
  });

  test("a renamed step keeps its agent", () => {
    const instructed = graph.set(["agents", "reply", "instructions"], "Be brief.");
    expect(step(instructed.renameStep(step(instructed, 1), "answer"), 1).fields.agent_id).toBe("reply");
  });

  test("a new step gets a free id", () => {
    expect(step(graph.addStep(["steps"], "load", { type: "lua" }), 2).id).toBe("load_2");
  });
});

test("what an anchor shares is not changed behind the author's back", () => {
  const graph = new Graph("g.yaml", "steps:\n  - &base {id: a, terminal: true}\n  - {<<: *base, id: b}\n");
  expect(() => graph.set(["steps", 0, "name"], "A")).toThrow("anchor");
  expect(() => graph.set(["steps", 1, "terminal"], undefined)).toThrow("anchor");
  expect(step(graph.set(["steps", 1, "name"], "B"), 1).fields).toEqual({ id: "b", terminal: true, name: "B" });
});
