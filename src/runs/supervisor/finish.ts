// What follows a child's answer: the check of its work, and the landing.
import { driverOf } from "../../drivers/choose.ts";
import type { Obstacle } from "../../landing/attempt.ts";
import { LandingQueue } from "../../landing/queue.ts";
import { canApply } from "../../rules/lifecycle/changes.ts";
import type { Event } from "../../rules/lifecycle/state.ts";
import { listed, oneLine } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { holdIfRivalLanded } from "../steps/held.ts";
import type { CheckedDirectory } from "./directory.ts";
import type { Miss } from "./evidence.ts";

export function missed({ kind, detail }: Miss, canRepair: boolean): Event {
  if (!canRepair) return { type: "checked", outcome: { status: "failed", reason: kind, error: detail } };
  const way =
    kind === "schema"
      ? "Answer again, with JSON that fits the schema."
      : "Mend that, then answer again with your whole report.";
  return { type: "checked", feedback: `[Belay] Your answer is not accepted yet. ${detail}\n${way}` };
}

/** What a run's check comes to: success, a message that sends the child back, or a final word. */
function checked(obstacle: Obstacle | undefined, canRepair: boolean, baseFails = false): Event {
  if (obstacle?.kind === "verify") {
    const { detail, blocked } = obstacle.verified;
    const before = baseFails ? "It fails without your changes too, so they may not be the cause.\n" : "";
    const feedback = `[Belay] Your work is not accepted yet. The check ${detail}\n${before}Mend the cause, then answer again with your whole report.`;
    if (canRepair && !blocked) return { type: "checked", feedback };
    return { type: "checked", outcome: { status: "failed", reason: "verify", error: `"verify" ${detail}` } };
  }
  if (obstacle?.kind !== "conflict" || !obstacle.inWorkspace)
    return { type: "checked", outcome: { status: "completed" } };
  return { type: "checked", feedback: obstacle.message };
}

/** As `checked`, once the cross-checks of that verdict are done. By now the run has left the landing queue. */
async function crossChecked(
  { work, crossChecks }: CheckedDirectory,
  obstacle: Obstacle | undefined,
  canRepair: boolean,
  signal: AbortSignal,
): Promise<Event> {
  if (!crossChecks || !(work instanceof IsolatedWork)) return checked(obstacle, canRepair);
  if (obstacle?.kind === "verify")
    return checked(obstacle, canRepair, !obstacle.verified.blocked && (await crossChecks.afterFailure(signal)));
  const { evidence, plan } = work.record;
  const passed = evidence.find(({ check, ok }) => check === "verify" && ok)?.tree;
  // A remote run has had them on its worker, and may have no workspace here.
  if (passed && !obstacle && !plan.remote) await crossChecks.afterPass(passed, signal);
  return checked(obstacle, canRepair);
}

/** A step that may run `verify`, which `signal` ends. */
export type FinishStep = (
  directory: CheckedDirectory,
  canRepair: boolean,
  signal: AbortSignal,
  onWaiting: () => void,
) => Promise<Event>;

/** Runs `verify` on work that does not land now, unless it has passed on these files. */
async function verifyHeld(
  directory: CheckedDirectory,
  canRepair: boolean,
  signal: AbortSignal,
  verifiedTree?: string,
): Promise<Event> {
  const { work, verify } = directory;
  const isVerified =
    work instanceof IsolatedWork &&
    verifiedTree &&
    verifiedTree === (await work.project.repo.treeOf(work.commits.after));
  const verified = verify && !isVerified ? await work.verify(verify, signal) : undefined;
  return crossChecked(
    directory,
    verified && !verified.ok ? { kind: "verify", verified } : undefined,
    canRepair,
    signal,
  );
}

/** Work that is to land is verified as part of its landing. */
export const checkWork: FinishStep = async (directory, canRepair, signal) => {
  const { work } = directory;
  if (!(work instanceof IsolatedWork)) return verifyHeld(directory, canRepair, signal);
  await work.whenOpened();
  const { record } = work;
  // Another's turn may land it, and after that its workspace cannot be opened for the cross-checks.
  if (directory.crossChecks && !record.plan.remote) await work.open();
  holdIfRivalLanded(work.lease);
  if (record.plan.apply !== false && canApply(record.changes)) return { type: "accepted" };
  return verifyHeld(directory, canRepair, signal, driverOf(record.plan).verifiedTree?.(record));
};

export const landWork: FinishStep = async (directory, canRepair, signal, onWaiting) => {
  const { work, verify, terms } = directory;
  if (!(work instanceof IsolatedWork)) throw new Error("Only an isolated writer's changes land.");
  const { lease, record, project } = work;
  const verifiedTree = driverOf(record.plan).verifiedTree?.(record);
  const obstacle = await new LandingQueue(project)
    .submit({ work, verify, terms, verifiedTree, canRepair, onWaiting }, signal)
    .catch((error: unknown) => {
      lease.set({ landingBroke: !signal.aborted });
      throw error;
    });
  if (obstacle?.kind === "branch") {
    const passed = record.evidence.find(({ check, ok }) => check === "verify" && ok);
    return verifyHeld(directory, canRepair, signal, passed?.tree);
  }
  if (obstacle?.kind === "conflict" && !obstacle.inWorkspace)
    lease.note(oneLine(`The merge conflicted in ${listed(obstacle.files, 20)}.`, 400));
  return crossChecked(directory, obstacle, canRepair, signal);
};
