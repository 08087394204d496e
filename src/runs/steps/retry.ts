// The draft of a new run that goes on from before one step of another. Nothing is stored or started here.

import { readFileSync, writeFileSync } from "node:fs";
import { ifExists, inFolderOf } from "../../base/files.ts";
import type { Verb } from "../../contract/manage.ts";
import { about, Refusal } from "../../contract/refusal.ts";
import { hasWorkspace, isIsolated } from "../../contract/run.ts";
import { readPosition } from "../../git/refs.ts";
import { capabilityOf, observes } from "../../rules/rights/capability.ts";
import type { Origin, Plan, RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { oneLine } from "../../text/plain.ts";
import { seenFile } from "../../work/last-seen.ts";
import { marksFile } from "../../work/steps/marks.ts";
import type { Caller } from "../caller.ts";
import { amended } from "../launch/admit.ts";
import type { Draft } from "../launch/draft.ts";
import type { Launcher } from "../launch/launcher.ts";
import { planAgain } from "../launch/plan.ts";
import { GO_ON } from "../launch/resume-message.ts";
import { addAttempt, isInCheckout } from "./held.ts";
import { chooseStep, hasFiles, type MarkedReply, readSteps, runFolder, whyUnmarked } from "./steps.ts";

/** A direct writer's plan for a workspace. Tools that Belay cannot keep inside one are left out. */
function inWorkspace(plan: Plan, { settings }: Launcher): Plan {
  const tools = plan.tools.filter((tool) => observes(tool) || capabilityOf(tool) === "write" || tool === "bash");
  const mode = tools.includes("bash") ? "sandbox" : "worktree";
  return { ...plan, tools, mode, verify: plan.verify ?? settings.verify };
}

function originOf(record: RunRecord, { step, mark }: MarkedReply): Origin | undefined {
  const { id, plan, changes } = record;
  const refusal = (why: string): Refusal =>
    new Refusal(
      `Run ${id} cannot be retried from step ${step}. Its files of that time are not known, since ${why}. Use "resume", or delegate a new task.`,
    );
  if (!hasFiles(record) && (plan.mode !== "inspect" || !mark?.files)) return undefined;
  if (!mark) throw refusal(whyUnmarked(record));
  const { files, isInPlace } = mark;
  if (!files && isInPlace) return undefined;
  if (!files) throw refusal("its workspace had not been made");
  const shared = isInPlace ? [...new Set(changes.shared).difference(new Set(changes.alsoOwn))] : undefined;
  return { files, shared };
}

/** Gives the new run all that the original had come to know before the step. */
function copyPast(store: Store, from: string, to: string, transcript: string, step: MarkedReply): void {
  const [source, target] = [runFolder(store, from), runFolder(store, to)];
  // The run has no record until all of these are whole, so they need no drafts.
  const write = (file: string, content: string | Buffer): void =>
    inFolderOf(file, () => writeFileSync(file, content, { mode: 0o600 }));
  const copy = (fileIn: (folder: string) => string, length?: number): void => {
    const bytes = ifExists(() => readFileSync(fileIn(source)));
    if (bytes && length !== 0) write(fileIn(target), bytes.subarray(0, length));
  };
  write(store.transcriptFile(to), transcript);
  write(store.journalFile(to), store.journal(from).before(step.repliedAt));
  // The marks of later steps name entries that the new transcript lacks, so they do no harm.
  copy(marksFile);
  copy(seenFile, step.mark?.seen ?? 0);
}

function briefing(plan: Plan, isRestored: boolean, hasLost: boolean, message: string | undefined): string {
  const files = !isRestored
    ? "You now see the project as it is at this moment."
    : plan.mode === "inspect"
      ? "What your commands wrote may be gone."
      : "Your files are as they were at this point.";
  const facts = [
    `You go on from here with fresh limits. ${files}`,
    hasWorkspace(plan.mode) && "You are in a new folder, so use relative paths.",
    hasLost && `Your only tools now: ${plan.tools.join(", ") || "none"}.`,
    !message && GO_ON,
  ];
  return [`[Belay] ${facts.filter(Boolean).join(" ")}`, message].filter(Boolean).join("\n\n");
}

export async function draftRetry(
  store: Store,
  record: RunRecord,
  verb: Verb,
  launcher: Launcher,
  caller: Caller,
): Promise<Draft> {
  const { id } = record;
  if (record.asideOf) throw new Refusal(`Run ${id} is a side question. Use "ask" on run ${record.asideOf} again.`);
  const { transcript, steps } = readSteps(store, id);
  const step = chooseStep(id, steps, verb.step);
  const moves = hasFiles(record) && !hasWorkspace(record.plan.mode);
  const wanted = moves ? inWorkspace(record.plan, launcher) : record.plan;
  const planned = about(moves ? `Run ${id} would be retried in mode "${wanted.mode}"` : `Run ${id}`, () =>
    planAgain(amended(wanted, verb, launcher, caller), launcher),
  );
  const isHeld = isIsolated(planned.mode) && isInCheckout(record);
  const plan = { ...planned, apply: isHeld || verb.apply === false ? false : planned.apply };
  const origin = hasWorkspace(plan.mode) ? originOf(record, step) : undefined;
  const lost = record.plan.tools.filter((tool) => !plan.tools.includes(tool));
  const narrowed = `It runs without ${lost.join(", ")}, which ${moves ? "a workspace cannot confine, or " : ""}the parent or the policy no longer grants.`;
  const notes = [
    `It is a retry of run ${id} from step ${step.step}.`,
    !origin && "It sees the project as it is now, since the original made no checkpoint of it.",
  ];
  return {
    name: `${oneLine(record.name.replace(/ \(retry\)$/, ""), 72)} (retry)`,
    plan,
    task: briefing(plan, origin !== undefined, lost.length > 0, verb.message),
    notes: notes.filter((note) => note !== false),
    warnings: lost.length ? [{ code: "narrowed", text: narrowed }] : undefined,
    retry: {
      facts: {
        task: record.task,
        retryOf: id,
        origin,
        startedOn: origin && (record.startedOn ?? (await readPosition(plan.project))),
      },
      seed: (to) => {
        copyPast(store, id, to, transcript.before(step), step);
        addAttempt(store, id, to);
      },
    },
  };
}
