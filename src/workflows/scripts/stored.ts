import { Refusal } from "../../contract/refusal.ts";
import type { Ceiling } from "../../contract/schedule.ts";
import { SCRIPT_FILE, type WorkflowStart } from "../../contract/workflow.ts";
import type { StoredScript, WorkflowRecord } from "../../store/workflows.ts";
import { oneLine, quoted } from "../../text/plain.ts";
import { listWorkflows, type Places } from "../discovery.ts";

/** The script that an attempt runs, if any. New text takes the place of the earlier, and the journal stays. */
export function scriptFor(
  { script: text }: WorkflowStart,
  earlier: WorkflowRecord | undefined,
  rights: () => Ceiling,
): StoredScript | undefined {
  if (!text) return earlier?.script;
  if (earlier && !earlier.script)
    throw new Refusal(`Workflow run ${earlier.id} is of ${quoted(earlier.name)}, not of a script. Leave out "script".`);
  return { text, authorsRights: rights() };
}

/** A name beside a script is its label. A workflow's name would pass the script off as that workflow. */
export function scriptSource(label: string | undefined, places: Places): { name: string; file: string } {
  if (label && listWorkflows(places).some(({ name }) => name.toLowerCase() === label.toLowerCase()))
    throw new Refusal(`"name" is the workflow ${quoted(label)}, and "script" is given too. Keep one.`);
  return { name: oneLine(label ?? "script", 60), file: SCRIPT_FILE };
}

/**
 * Whoever resumes a script lends it no more than its author had. Where they have no more, it needs no ceiling, which
 * would cost its steps the parent's conversation.
 */
export function ceilingFor({ authorsRights }: StoredScript, now: Ceiling): Ceiling | undefined {
  const hasMore = (kind: "active" | "callable"): boolean =>
    now[kind].some((tool) => !authorsRights[kind].includes(tool));
  return hasMore("active") || hasMore("callable") || (now.trusted && !authorsRights.trusted)
    ? authorsRights
    : undefined;
}
