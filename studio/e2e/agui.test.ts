import { HttpAgent } from "@ag-ui/client";
import { beforeAll, expect, test } from "vitest";
import { api, ask, studio } from "./server";

beforeAll(() => api("workflows/desk/versions", {}));

function chat(threadId: string, graph = "desk/agui") {
  const agent = new HttpAgent({ url: `${studio}/v1/workflows/${graph}`, threadId });
  const say = (content: string) => {
    agent.addMessage({ id: `${threadId}-${content}`, role: "user", content });
    return agent.runAgent();
  };
  return { agent, say, texts: () => agent.messages.map((message) => message.content) };
}

test("the stock client holds a chat and answers an approval", async () => {
  const { agent, say, texts } = chat("first");
  const { result } = await say("Hello");
  expect(agent.messages[1]).toMatchObject({
    role: "assistant",
    name: "Support",
    content: "You said Hello. How can I help?",
  });

  await say("Please refund A-7");
  expect(agent.pendingInterrupts).toMatchObject([
    { reason: "approval", metadata: { tool: "shop.refund", run_id: result.run_id } },
  ]);
  expect(await ask("refunds")).not.toContain("A-7");
  const interruptId = String(agent.pendingInterrupts[0]?.id);
  await agent.runAgent({ resume: [{ interruptId, status: "resolved", payload: { approved: true } }] });
  expect(agent.pendingInterrupts).toEqual([]);
  const whole = ["Hello", "You said Hello. How can I help?", "Please refund A-7", "Your refund is on its way."];
  expect(texts()).toEqual(whole);
  expect((await ask("refunds")).match(/A-7/g)).toHaveLength(1);

  // A client that lost the answer sends the same again, and one that lost everything sends nothing.
  const again = chat("first");
  await again.say("Please refund A-7");
  expect(again.texts()).toEqual(whole.slice(2));
  const fresh = chat("first");
  await fresh.agent.runAgent();
  expect(fresh.texts()).toEqual([whole[1], whole[3]]);
  expect((await api<{ messages: unknown[] }>(`runs/${result.run_id}/messages`)).messages).toHaveLength(4);
});

test("an answer that comes second changes nothing, and the chat goes on", async () => {
  const { agent, say, texts } = chat("second");
  await say("Please refund B-8");
  const run = agent.pendingInterrupts[0]?.metadata?.run_id;
  const interruptId = String(agent.pendingInterrupts[0]?.id);
  await api(`runs/${run}/tasks/${encodeURIComponent(interruptId)}/complete`, { approved: false });
  const refusals: unknown[] = [];
  await agent.runAgent(
    { resume: [{ interruptId, status: "resolved", payload: { approved: true } }] },
    { onCustomEvent: ({ event }) => void refusals.push(event.value) },
  );
  expect(refusals).toMatchObject([{ code: "task_closed" }]);
  expect(texts().at(-1)).toBe("I cannot refund it.");
  expect(await ask("refunds")).not.toContain("B-8");
});

test("text from a model call that broke is taken back", async () => {
  const { say, texts } = chat("third");
  await say("Hello");
  await say("stumble");
  expect(texts().slice(2)).toEqual(["stumble", "You said stumble. How can I help?"]);
});
