// Tells the parent when someone else has applied, undone or discarded the changes of one of its runs.
//
// A run's record counts those verbs. The session's transcript counts the ones that the parent knows of: those that it
// did itself, and those that a notice has told it. Whatever the record has beyond that is news. Since both counts are
// on the disk, it does not matter which process did the verb, or whether Pi was open.

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { hasUnappliedWork, type Run } from "../../contract/run.ts";
import { toText } from "../../git/paths.ts";
import { childText } from "../../reports/report.ts";
import { landedFiles } from "../../rules/lifecycle/changes.ts";
import type { Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted, listed, oneLine } from "../../text/plain.ts";

const NOTICE_TYPE = "belay-by-hand";
/** An entry that the model does not see, for verbs that need no notice. */
const KNOWN_TYPE = "belay-known-verbs";
const MOST_NAMED = 20;

/** How many verbs an entry accounts for, by run. */
type Counts = { verbs?: Record<string, number> };

interface Notice {
  customType: string;
  content: string;
  display: true;
  details: Counts;
}

/** What Belay has put beside the text of an entry. */
function detailsIn(entry: SessionEntry): Counts & { runs?: Run[] } {
  if (entry.type === "custom") return (entry.customType === KNOWN_TYPE && entry.data) || {};
  if (entry.type === "custom_message") return (entry.customType.startsWith("belay-") && entry.details) || {};
  const result = entry.type === "message" && entry.message.role === "toolResult" ? entry.message : undefined;
  return (result?.toolName?.startsWith("belay_") && (result.details as object)) || {};
}

function standing({ changes }: RunRecord): string {
  const { state, files, commits, partlyUndone } = changes;
  const without = (others: string[]): string => listed([...new Set(files).difference(new Set(others))], 10);
  if (state === "undone" && partlyUndone) {
    const left = (changes.shared ?? []).map(toText);
    return `undone (${without(left) || "no file"}), except in these shared files, which are left as they were: ${listed(left, 10)}`;
  }
  if (!hasUnappliedWork({ changes })) return `${state} (${listed(files, 10)})`;
  // Undoing a landing leaves later work held, and applying a part leaves the rest.
  const landed = landedFiles(changes);
  const named = landed.length ? ` (${listed(landed, 10)})` : "";
  const landing = commits?.landed ? `an earlier landing is in the tree${named}` : "none of them is in the tree";
  return `${state === "held" ? state : "in conflict"} (${without(landed)}), and ${landing}`;
}

function line(record: RunRecord): string {
  const { id, name, workflow } = record;
  const step = workflow ? `, a step of workflow run ${workflow}` : "";
  return `- ${id} ${oneLine(name, 40)}${step}: its changes are now ${standing(record)}`;
}

/** Adds a notice before each request that a prompt or a tool's result leads to. Returns the way to get one for the rest. */
export function watchVerbsByHand(pi: ExtensionAPI, ctx: ExtensionContext, { session }: Runs): () => Notice | undefined {
  function notice(): Notice | undefined {
    const acted = session.writers().filter(({ id, changes }) => changes.verbs && !session.isActingOn(id));
    if (!acted.length) return undefined;
    const known = new Map<string, number>();
    const named = new Set<string>();
    for (const { verbs = {}, runs = [] } of ctx.sessionManager.getEntries().map(detailsIn)) {
      for (const [id, count] of Object.entries(verbs)) known.set(id, (known.get(id) ?? 0) + count);
      for (const { id } of runs) named.add(id);
    }
    const untold = ({ id, changes }: RunRecord): number => (changes.verbs ?? 0) - (known.get(id) ?? 0);
    // A run that the parent has never heard of is an extension's, or has its report still to come.
    const news = acted.filter((record) => untold(record) > 0 && (named.has(record.id) || record.workflow));
    if (!news.length) return undefined;
    const lines = [
      "[Belay] The user has applied, undone or discarded changes by hand. Read these files again before you rely on them, and do not reverse this unasked.",
      ...news.slice(0, MOST_NAMED).map(line),
      ...(news.length > MOST_NAMED ? [`And ${counted(news.length - MOST_NAMED, "more run")}; "list" shows them.`] : []),
    ];
    const verbs = Object.fromEntries(news.map((record) => [record.id, untold(record)]));
    return { customType: NOTICE_TYPE, content: childText(lines.join("\n")), display: true, details: { verbs } };
  }

  session.on("knownVerbs", (id, count) => pi.appendEntry(KNOWN_TYPE, { verbs: { [id]: count } }));
  pi.on("before_agent_start", () => ({ message: notice() }));
  pi.on("turn_end", ({ entries, toolResults }) => {
    // After the parent's last reply it waits for the next prompt: print mode shows only the last message.
    const message = toolResults.length || ctx.hasPendingMessages() ? notice() : undefined;
    return message && { entries: [...entries, { type: "custom_message", ...message }] };
  });
  return notice;
}
