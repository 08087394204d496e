import { descendsFrom, readPosition } from "../git/refs.ts";
import { branchText } from "../rules/refs.ts";
import type { RunRecord } from "../store/record.ts";

/** Set if the checkout's git is not as the run found it. With `holds`, the work lands only on request. */
export async function branchChange({
  plan,
  startedOn,
}: RunRecord): Promise<{ text: string; holds: boolean } | undefined> {
  const now = await readPosition(plan.project);
  const text = now && branchText(startedOn, now);
  if (!text) return undefined;
  // A run of the first release does not know where it began.
  if (now.operation) return { text, holds: now.operation.id !== startedOn?.operation?.id };
  return { text, holds: Boolean(startedOn?.commit) && !(await descendsFrom(plan.project, startedOn?.commit ?? "")) };
}
