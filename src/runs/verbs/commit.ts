// `commit` takes several runs, so it stands beside the table of verbs.

import type { CommitRequest, Committed } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { commitRuns, type RunToCommit } from "../../landing/commit/commit.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { messageOf, oneLine, shellWord } from "../../text/plain.ts";
import { Project } from "../../work/project.ts";
import { type Caller, checkNotCancelled } from "../caller.ts";
import { leaseIdle } from "../recovery.ts";
import { workFor } from "../supervisor/directory.ts";
import { stepsWithChanges } from "./workflow.ts";

/** The run's name, and the first paragraph of its answer. Several runs with one `given` message are told apart by name. */
function messageFor(store: Store, record: RunRecord, given: string | undefined, isAlone: boolean): string {
  const subject = oneLine(record.name, 72);
  if (given) return isAlone ? given : `${given}\n\n${subject}`;
  const isProse = record.status === "completed" && record.output === undefined;
  const [paragraph = ""] = isProse
    ? store
        .readAnswer(record.id)
        .trim()
        .split(/\n\s*\n/)
    : [];
  const body = oneLine(paragraph, 400).replace(/(.{1,72})(?: |$)/g, "$1\n");
  return `${subject}\n\n${body}`.trim();
}

export async function commit(
  { store, find }: { store: Store; find(reference: string): RunRecord },
  request: CommitRequest,
  caller: Caller,
): Promise<Committed> {
  checkNotCancelled(caller);
  const named = request.runs.flatMap((reference) => stepsWithChanges(store, reference, "commit") ?? find(reference));
  const records = [...new Map(named.map((record) => [record.id, record])).values()];
  const [root, ...others] = new Set(records.map(({ plan }) => plan.project));
  if (!root || others.length) throw new Refusal('"commit" takes one or more runs, all of the same project.');
  if (request.message !== undefined && !/^[^\0]+$/.test(request.message.trim()))
    throw new Refusal("The message is empty or holds a NUL character. Give another, or none.");
  const planned = records.map((record) => ({
    id: record.id,
    message: messageFor(store, record, request.message?.trim(), records.length === 1),
  }));
  const branching = request.branch === undefined ? [] : [`git branch ${shellWord(request.branch)}`];
  const commits = planned.map(({ message }) => `git commit -m ${shellWord(message)}`);
  await caller.permit?.([...branching, ...commits].join(" && "));

  const { signal } = caller;
  const runs: RunToCommit[] = [];
  try {
    for (const { id, message } of planned) {
      const lease = await leaseIdle(store, id, "commit");
      runs.push({ lease, message });
      lease.waiter = { signal, onWait: (blocker) => blocker && caller.onWait?.(`"commit" waits for ${blocker.text}.`) };
      await workFor(lease).save();
    }
    const all = runs as [RunToCommit];
    return await Project.of(all[0].lease).withLandingLock(() => commitRuns(all, request, signal), signal);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Error(
      `Nothing was committed: ${signal.aborted ? "it was cancelled" : messageOf(error).replace(/\.$/, "")}.`,
    );
  } finally {
    for (const { lease } of runs) lease.release();
  }
}
