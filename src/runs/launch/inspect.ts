// An agent such as `reviewer` runs in `inspect` where it can, and else as a scout. No one asked for that mode, so
// nothing that the mode needs may cost the user the review. Its plan says so with `orScout`.

import { Refusal } from "../../contract/refusal.ts";
import type { Parent } from "../../drivers/child.ts";
import { addNote, type Plan, type RunRecord } from "../../store/record.ts";
import { messageOf, oneLine } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { overlaid } from "../overlaid.ts";
import type { Site } from "../supervisor/site.ts";
import type { ViewListener } from "../supervisor/workspace-site.ts";

/** Why no child of this parent can run in `inspect` on this machine, as a sentence. */
export function whyNoInspect(parent: Parent): string | undefined {
  if (!parent.tools().callable.includes("bash")) return 'The parent has no "bash".';
  try {
    parent.checkSandbox();
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return 'There is no sandbox here; "belay doctor" says how to get one.';
  }
}

export const scoutNote = (why: string): string => `It runs as a scout, so it can run no command. ${why}`;

export const asScout = (plan: Plan): Plan => ({
  ...plan,
  mode: "scout",
  orScout: undefined,
  tools: plan.tools.filter((tool) => tool !== "bash"),
});

/**
 * The run's site, which turns into a scout's if its workspace cannot be made: the project may be too large to
 * snapshot, or `setup` may fail. So wait for `work.open()` before reading the site or the plan for a child.
 */
export function siteOrScouts(
  record: RunRecord,
  siteOfPlan: (listener?: ViewListener) => Site,
  signal: AbortSignal,
  listener?: ViewListener,
): Site {
  if (!record.plan.orScout) return siteOfPlan(listener);
  // A view that cannot be made, as for lack of disk, fails that command alone. The child can still read.
  const site = siteOfPlan({ progress: (text) => listener?.progress(text), broke: (error) => addNote(record, error) });
  const { work } = site;
  const becomeScout = async (error: unknown): Promise<void> => {
    if (signal.aborted) throw error;
    if (work instanceof IsolatedWork) work.workspace.remove();
    Object.assign(record, { plan: asScout(record.plan), changes: { state: "none", files: [] } });
    addNote(record, scoutNote(oneLine(messageOf(error), 600)));
    Object.assign(site, { isolation: undefined }, siteOfPlan());
  };
  let opening: Promise<void> | undefined;
  site.work = overlaid(work, { open: () => (opening ??= work.open().catch(becomeScout)) });
  return site;
}
