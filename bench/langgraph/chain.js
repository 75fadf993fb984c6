// A peer in Troupe's benchmark: a chain of LangGraph nodes that do nothing.
//
//   node chain.js STEPS [POSTGRES_URL]
//
// For each line on standard input it runs the chain once and prints the milliseconds that took.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";

const steps = Number(process.argv[2]);
const checkpointer = process.argv[3] ? PostgresSaver.fromConnString(process.argv[3]) : undefined;
await checkpointer?.setup();

const builder = new StateGraph(Annotation.Root({ n: Annotation() }));
for (let i = 0; i < steps; i++) {
  builder.addNode(`s${i}`, ({ n }) => ({ n: n + 1 }));
  builder.addEdge(i === 0 ? START : `s${i - 1}`, `s${i}`);
}
const graph = builder.addEdge(`s${steps - 1}`, END).compile({ checkpointer });

for await (const _ of createInterface({ input: process.stdin })) {
  const began = performance.now();
  const { n } = await graph.invoke(
    { n: 0 },
    // "sync" stores each checkpoint before the next step starts, as the other engines do.
    { recursionLimit: steps + 1, configurable: { thread_id: randomUUID() }, ...(checkpointer && { durability: "sync" }) },
  );
  if (n !== steps) throw new Error(`the chain counted to ${n}, not ${steps}`);
  console.log(performance.now() - began);
}
await checkpointer?.end();
