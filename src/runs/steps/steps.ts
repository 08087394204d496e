// A run's steps: the replies in its transcript, each with what is known of the files around it.

import { dirname } from "node:path";
import type { Step } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Edit } from "../../git/entry.ts";
import { toText } from "../../git/paths.ts";
import { Repository } from "../../git/repository.ts";
import { describeCall } from "../../pi/child/tools.ts";
import { readTranscript, type Transcript, type TranscriptReply } from "../../pi/transcript.ts";
import { canWrite } from "../../rules/rights/capability.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { listed } from "../../text/plain.ts";
import { repositoryOf } from "../../work/project.ts";
import { patchOf, stillKept, sumOf } from "../../work/steps/checkpoints.ts";
import { type Mark, readMarks } from "../../work/steps/marks.ts";

export type MarkedReply = TranscriptReply & { step: number; mark?: Mark };

export const runFolder = (store: Store, id: string): string => dirname(store.transcriptFile(id));

/** Whether its steps can differ in their files. */
export const hasFiles = ({ plan, changes }: RunRecord): boolean =>
  plan.mode !== "inspect" && (canWrite(plan) || plan.mode === "direct" || changes.files.length > 0);

export const whyUnmarked = ({ plan }: RunRecord): string =>
  plan.remote
    ? "a worker sends back only a run's last files"
    : "an earlier release of Belay ran it, or the disk was full";

const PRUNED = "a checkpoint is missing from Belay's repository";

export function readSteps(store: Store, id: string): { transcript: Transcript; steps: MarkedReply[] } {
  // In this order, since the run may be at work and a mark comes before its reply.
  const transcript = readTranscript(store.transcriptFile(id));
  const marks = readMarks(runFolder(store, id));
  const replies = transcript.replies.map((reply) => ({
    ...reply,
    mark: marks.get(reply.follows.findLast((entry) => marks.has(entry)) ?? ""),
  }));
  // A mark holds even if the system's clock has been set back.
  const first = replies.findIndex(({ isBorrowed, mark }) => mark || !isBorrowed);
  const steps = replies.slice(first < 0 ? replies.length : first).map((reply, at) => ({ ...reply, step: at + 1 }));
  return { transcript, steps };
}

export function chooseStep(id: string, steps: readonly MarkedReply[], step: number | undefined): MarkedReply {
  const chosen = steps.find((one) => one.step === step);
  if (chosen) return chosen;
  if (!steps.length) throw new Refusal(`Run ${id} has no steps, since its model has not replied.`);
  const range = steps.length === 1 ? "Its only step is 1" : `Its steps are 1 to ${steps.length}`;
  const fault = step === undefined ? `Name a step of run ${id}` : `Run ${id} has no step ${step}`;
  throw new Refusal(`${fault}. ${range}, and "log" lists them.`);
}

/** Each step's edits. Undefined for one whose checkpoints are not known, or gone. */
async function editsOf(repo: Repository, steps: readonly MarkedReply[]): Promise<(Edit[] | undefined)[]> {
  const commits = steps.flatMap(({ mark }) => mark?.commits ?? []);
  const edits = await repo.editsOfEach([...(await stillKept(repo, commits))]);
  return steps.map(({ mark }) =>
    mark?.commits.every((commit) => edits.has(commit))
      ? sumOf(mark.commits.flatMap((commit) => edits.get(commit) ?? []))
      : undefined,
  );
}

/** `notice` names the steps whose files are not known. */
export async function logOf(store: Store, record: RunRecord): Promise<{ steps: Step[]; notice: string }> {
  const { steps } = readSteps(store, record.id);
  const edits = await editsOf(new Repository(repositoryOf(store, record.plan.project)), steps);
  const unknown = hasFiles(record) ? steps.filter(({ calls }, at) => calls.length && !edits[at]) : [];
  const why = unknown[0]?.mark ? PRUNED : whyUnmarked(record);
  const numbers = unknown.map(({ step }) => `${step}`);
  return {
    steps: steps.map(({ step, calls }, at) => ({
      step,
      calls: calls.map(({ name, args }) => describeCall(name, args).summary),
      files: (edits[at] ?? []).map(({ path }) => toText(path)).sort(),
    })),
    notice: unknown.length ? `The files of these steps are not known, since ${why}: ${listed(numbers, 12)}.` : "",
  };
}

export async function patchOfStep(store: Store, record: RunRecord, step: number, binary: boolean): Promise<Buffer> {
  const chosen = chooseStep(record.id, readSteps(store, record.id).steps, step);
  const repo = new Repository(repositoryOf(store, record.plan.project));
  const [edits] = await editsOf(repo, [chosen]);
  if (edits || !hasFiles(record) || !chosen.calls.length) return patchOf(repo, edits ?? [], binary);
  throw new Refusal(
    `The changes of step ${step} are not known, since ${chosen.mark ? PRUNED : whyUnmarked(record)}. Leave the step out to see all of the run's.`,
  );
}
