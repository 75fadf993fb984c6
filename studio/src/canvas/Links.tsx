import type { Link } from "../api/types";

const phrases = [
  ["dependency", "to", "Runs after"],
  ["dependency", "from", "Runs before"],
  ["handoff", "from", "May hand off to"],
  ["handoff", "to", "May be handed work by"],
  ["data", "to", "Reads data from"],
  ["data", "from", "Gives data to"],
] as const;

/** Says in words what the canvas draws around one step. */
export function Links({ id, links }: { id: string; links: Link[] }) {
  const rows = phrases.flatMap(([kind, end, phrase]) => {
    const others = links.filter((link) => link.kind === kind && link[end] === id);
    const names = new Set(others.map((link) => (end === "to" ? link.from : link.to)));
    return names.size > 0 ? [{ phrase, names: [...names].join(", ") }] : [];
  });
  return (
    rows.length > 0 && (
      <dl className="facts">
        {rows.map(({ phrase, names }) => (
          <div key={phrase}>
            <dt>{phrase}</dt>
            <dd>{names}</dd>
          </div>
        ))}
      </dl>
    )
  );
}
