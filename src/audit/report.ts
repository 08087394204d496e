import { counted, inert, oneLine } from "../text/plain.ts";
import type { Entry } from "./log.ts";

const CAVEAT = "These calls were asked for: a hook may have blocked them. This report blocks nothing, and misses some.";

/** The newest `most` entries for a person, oldest first. `all` says that they are from every project. */
export function auditReport(entries: readonly Entry[], all: boolean, most = entries.length): string {
  if (!entries.length) return `No risky calls are on record${all ? "" : " for this project"}.`;
  const lines = entries.slice(-most).flatMap(({ at, run, tool, risks, project, detail }) => {
    const heading = [at, run ?? "parent", tool, risks.join(", "), ...(all ? [project] : [])];
    return [heading.map((part) => oneLine(part, 200)).join("  "), `  ${oneLine(detail, 500)}`];
  });
  const earlier = entries.length - most;
  if (earlier > 0) lines.unshift(`${counted(earlier, "earlier call")}: see "belay audit${all ? " --all" : ""}".`);
  return inert([...lines, "", CAVEAT].join("\n"));
}
