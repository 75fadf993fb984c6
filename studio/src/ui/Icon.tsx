const paths = {
  agent_call: "M5 5h14a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-7l-4 4v-4H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2ZM9 10v2m6-2v2",
  llm_call: "m12 3 2.300 6.700L21 12l-6.700 2.300L12 21l-2.300-6.700L3 12l6.700-2.300Z",
  mcp_call: "M9 3v5m6-5v5M6 8h12v4a6 6 0 0 1-12 0Zm6 10v3",
  lua_script: "m8 7-5 5 5 5m8-10 5 5-5 5M13.500 5l-3 14",
  human_task: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM4 21c1-4 4-6 8-6s7 2 8 6",
  for_each: "M9 6h12M9 12h12M9 18h12M4 6h.100M4 12h.100M4 18h.100",
  while: "M20 12a8 8 0 1 1-3-6.200L20 8m0-5v5h-5",
  workflow_call: "M4 4h7v7H4Zm9 9h7v7h-7ZM7.500 11v5.500H13",
  handoff: "M4 12h15m-6-6 6 6-6 6",
  gate: "M6 11h12v9H6Zm2.500 0V8a3.500 3.500 0 0 1 7 0v3",
  flag: "M6 21V4h12l-3 4.500 3 4.500H6",
  plus: "M12 5v14M5 12h14",
  play: "M7 5v14l12-7Z",
  close: "m6 6 12 12M18 6 6 18",
  chevron: "m9 6 6 6-6 6",
  outside: "M14 4h6v6m0-6-9 9M18 14v6H4V6h6",
  alert: "M12 3 2 20h20Zm0 7v4m0 3v.100",
  check: "m5 13 4.500 4.500L19 7",
  dot: "M12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4Z",
};

/** A decoration; the words beside it carry the meaning. */
export function Icon({ name }: { name: string }) {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={Object.hasOwn(paths, name) ? paths[name as keyof typeof paths] : paths.dot} />
    </svg>
  );
}
