// An agent such as `reviewer`, or one with a scoped shell and no write tool, runs in `inspect` where it can, and else as
// a scout. No one asked for that mode, so nothing that it needs may cost the user the review. The plan has `orScout`.

import { Refusal } from "../../contract/refusal.ts";
import type { WorkingDirectory } from "../../drivers/driver.ts";
import type { Lease } from "../../store/lease.ts";
import type { Plan } from "../../store/record.ts";
import { messageOf, oneLine } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { directoryFor } from "../supervisor/directory.ts";
import type { ViewListener } from "../supervisor/workspace-directory.ts";
import type { Launcher } from "./launcher.ts";

/** Why no child of this parent can run in `inspect` on this machine, as a sentence. */
export function whyNoInspect({ parent, tools }: Launcher): string | undefined {
  if (!tools().callable.includes("bash")) return 'The parent has no "bash".';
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

/** Adds to the warning `narrowed` if the run is about to lose a shell that it was granted for certain commands. */
export function warnOfLostShell(lease: Lease): void {
  const { plan, warnings } = lease.record;
  if (!plan.orScout || !plan.scopes?.bash) return;
  const before = warnings?.find(({ code }) => code === "narrowed")?.text;
  lease.warn("narrowed", `${before ? `${before} ` : ""}It goes on without bash.`);
}

/**
 * The run's working directory, which turns into a scout's if its workspace cannot be made: the project may be too
 * large to snapshot, or `setup` may fail.
 */
export function directoryOrScouts(
  lease: Lease,
  launcher: Pick<Launcher, "parent" | "settings">,
  signal: AbortSignal,
  listener: ViewListener,
): WorkingDirectory {
  if (!lease.record.plan.orScout) return directoryFor(lease, launcher, signal, listener);
  // A view that cannot be made, as for lack of disk, fails that command alone. The child can still read.
  const directory = directoryFor(lease, launcher, signal, { ...listener, broke: (error) => lease.note(error) });
  const { work } = directory;
  const becomeScout = (error: unknown): void => {
    if (signal.aborted) throw error;
    if (work instanceof IsolatedWork) work.workspace.remove();
    warnOfLostShell(lease);
    lease.set({ plan: asScout(lease.record.plan) });
    lease.advance({ type: "reset" });
    lease.note(scoutNote(oneLine(messageOf(error), 600)));
    Object.assign(directory, { isolation: undefined }, directoryFor(lease, launcher, signal));
  };
  let opening: Promise<void> | undefined;
  directory.open = () => (opening ??= work.open().catch(becomeScout));
  return directory;
}
