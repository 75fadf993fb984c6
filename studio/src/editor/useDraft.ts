import { useEffect, useMemo, useRef, useState } from "react";
import { APIError, get, path, post, put } from "../api/client";
import type { Draft, Validation } from "../api/types";
import { Graph } from "../draft/Graph";
import { messageOf } from "../json";
import { recall, remember } from "../store";

interface Work {
  /** The file as it was when this work began or was last saved. */
  base: Draft;
  source: string;
}

/** The text being edited. Unsaved work outlives a reload, and keeps the revision that it began from. */
export function useDraft(loaded: Draft) {
  const key = `draft:${loaded.id}`;
  const url = path`workflows/${loaded.id}`;
  const [work, setWork] = useState(() => recall<Work>(key) ?? { base: loaded, source: loaded.source });
  const { base, source } = work;
  const dirty = source !== base.source;
  const past = useRef<{ sources: string[]; topic?: string | undefined }>({ sources: [] });

  useEffect(() => {
    remember(key, dirty ? work : undefined);
    if (!dirty) return;
    const warn = (event: Event) => event.preventDefault();
    window.addEventListener("beforeunload", warn);
    return () => window.removeEventListener("beforeunload", warn);
  }, [key, dirty, work]);

  // Someone who comes back from their own editor sees the file as they left it there.
  useEffect(() => {
    if (dirty) return;
    const stop = new AbortController();
    const adopt = (fresh: Draft) => {
      if (fresh.revision === base.revision) return;
      past.current = { sources: [] };
      setWork((old) => (old.source === base.source ? { base: fresh, source: fresh.source } : old));
    };
    window.addEventListener("focus", () => get<Draft>(url, stop.signal).then(adopt, () => {}), stop);
    return () => stop.abort();
  }, [url, dirty, base]);

  const graph = useMemo(() => {
    try {
      return new Graph(base.file, source);
    } catch (error) {
      return messageOf(error);
    }
  }, [base.file, source]);

  /** Changes with the same topic, such as the keys typed into one field, are undone together. */
  const change = (next: string, topic?: string) => {
    if (next === source) return;
    if (!topic || topic !== past.current.topic)
      past.current = { sources: [...past.current.sources.slice(-99), source], topic };
    setWork((old) => ({ ...old, source: next }));
  };
  const undo = () => {
    const earlier = past.current.sources.pop();
    past.current.topic = undefined;
    if (earlier !== undefined) setWork((old) => ({ ...old, source: earlier }));
    return earlier !== undefined;
  };
  const save = async () => {
    const saved = await put<Draft>(url, { source, revision: base.revision });
    setWork((old) => ({ base: saved, source: old.source === source ? saved.source : old.source }));
    return saved.revision;
  };
  const reload = async () => {
    const fresh = await get<Draft>(url);
    change(fresh.source);
    setWork({ base: fresh, source: fresh.source });
  };
  return { base, source, dirty, graph, change, undo, save, reload };
}

/** What the server's check says of the text, a moment after it last changed. */
export function useValidation(id: string, source: string) {
  const [state, setState] = useState<{ source?: string; result?: Validation; error?: string }>({});
  useEffect(() => {
    let wanted = true;
    const check = async () => {
      try {
        const result = await post<Validation>(path`workflows/${id}/validate`, { source });
        // While the structure is broken, the last links that were known stay drawn.
        if (wanted) setState((old) => ({ source, result: { outline: old.result?.outline, ...result } }));
      } catch (error) {
        if (wanted) setState((old) => ({ ...old, error: messageOf(error) }));
        if (wanted && error instanceof APIError && error.passing) timer = setTimeout(check, 1500);
      }
    };
    let timer = setTimeout(check, 200);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [id, source]);
  return { ...state, stale: state.source !== source };
}
