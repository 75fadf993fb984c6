import { useEffect, useRef } from "react";
import type { Task } from "../api/types";
import type { Resource } from "../hooks";
import { TaskCard, taskKey } from "../run/TaskCard";
import { say } from "../ui/live";
import { Empty, PageTitle, Problem } from "../ui/parts";

export function InboxPage({ inbox }: { inbox: Resource<{ tasks: Task[] }> }) {
  const tasks = inbox.data?.tasks;
  const known = useRef<Set<string>>(undefined);
  useEffect(() => {
    if (!tasks) return;
    const fresh = tasks.filter((task) => known.current?.has(taskKey(task)) === false);
    if (fresh.length > 0) say(fresh.length > 1 ? `${fresh.length} new tasks.` : `New task: ${fresh[0]?.title}`);
    known.current = new Set(tasks.map(taskKey));
  }, [tasks]);
  const { reload } = inbox;
  useEffect(() => void reload(), [reload]);
  return (
    <div className="page narrow">
      <header>
        <PageTitle>Inbox</PageTitle>
        <p className="muted">What waits for a person, across all runs.</p>
      </header>
      <Problem error={inbox.error} />
      {tasks?.length === 0 && <Empty title="Nothing waits for you">Approvals and other tasks appear here.</Empty>}
      {tasks?.map((task) => (
        <TaskCard key={taskKey(task)} task={task} inInbox onAnswered={inbox.reload} />
      ))}
    </div>
  );
}
