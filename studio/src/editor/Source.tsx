import { useEffect, useRef } from "react";
import type { Issue } from "../api/types";

interface Props {
  file: string;
  source: string;
  issues: Issue[];
  /** A finding whose place should get the caret. */
  target: Issue | undefined;
  onChange(source: string): void;
}

const lineHeight = 20;

export function Source({ file, source, issues, target, onChange }: Props) {
  const area = useRef<HTMLTextAreaElement>(null);
  const gutter = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const text = area.current;
    if (!text || !target) return;
    const above = text.value.split("\n").slice(0, (target.line ?? 1) - 1);
    const caret = above.reduce((sum, line) => sum + line.length + 1, (target.column ?? 1) - 1);
    text.focus();
    text.setSelectionRange(caret, caret);
    text.scrollTop = (above.length - 4) * lineHeight;
  }, [target]);
  return (
    <div className="source-view" style={{ lineHeight: `${lineHeight}px` }}>
      <div ref={gutter} className="gutter" aria-hidden="true">
        {source
          .split("\n")
          .map((_, index) => `${index + 1}\n`)
          .join("")}
        {issues.map((issue) =>
          issue.line ? (
            <i key={JSON.stringify(issue)} className={issue.severity} style={{ top: (issue.line - 1) * lineHeight }} />
          ) : null,
        )}
      </div>
      <textarea
        ref={area}
        aria-label={`Source of ${file}`}
        spellCheck={false}
        wrap="off"
        value={source}
        onChange={(event) => onChange(event.target.value)}
        onScroll={(event) => gutter.current?.scrollTo(0, event.currentTarget.scrollTop)}
      />
    </div>
  );
}
