import { useSyncExternalStore } from "react";
import type { Announcement } from "../api/types";

let spoken: (Announcement & { key: number })[] = [];
let changed = () => {};

/** Has a screen reader say a sentence. Each is a new node, so that the same words can be said twice. */
export function say(text: string, channel: Announcement["channel"] = "polite") {
  spoken = [...spoken.slice(-49), { text, channel, key: (spoken.at(-1)?.key ?? 0) + 1 }];
  changed();
}

function subscribe(listener: () => void) {
  changed = listener;
  return () => {};
}

export function LiveRegions() {
  const all = useSyncExternalStore(subscribe, () => spoken);
  return (
    <aside className="unseen" aria-label="Recent announcements">
      {(["polite", "assertive"] as const).map((channel) => (
        <div key={channel} id={`live-${channel}`} aria-live={channel} aria-relevant="additions">
          {all.map((item) => item.channel === channel && <p key={item.key}>{item.text}</p>)}
        </div>
      ))}
    </aside>
  );
}
