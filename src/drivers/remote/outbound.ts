// Sends a run's first transfer to the git remote.

import { randomBytes } from "node:crypto";
import { relative, sep } from "node:path";
import { requestedSandbox } from "../../config/sandbox.ts";
import { isIsolated, type Usage } from "../../contract/run.ts";
import { toText } from "../../git/paths.ts";
import type { RemoteState } from "../../store/record.ts";
import { listed } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { type Trees, treesToSend } from "../../work/isolated/transit.ts";
import type { Project } from "../../work/project.ts";
import type { DriverContext } from "../driver.ts";
import type { RemoteStore } from "./remote-store.ts";
import { type Assignment, commitOf, pack, progressIn, readRunFiles } from "./transfer.ts";

/**
 * Git leaves out of a push only what a parent commit on the remote holds. So the runs that are out together descend
 * from one commit of the user's tree, and only the first of them sends it.
 */
const sharedBases = new Map<string, { commit: Promise<string>; runs: Set<string> }>();

export function releaseSharedBase(project: Project, run: string): void {
  const runs = sharedBases.get(project.root)?.runs;
  if (runs?.delete(run) && !runs.size) sharedBases.delete(project.root);
}

async function pushOnSharedBase(
  project: Project,
  run: string,
  tree: string,
  push: (parent: string) => Promise<void>,
): Promise<void> {
  const sharedBase = sharedBases.get(project.root);
  if (sharedBase) {
    sharedBase.runs.add(run);
    return push(await sharedBase.commit);
  }
  const made = commitOf(project.repo, "The user's tree", { trees: { before: tree, after: tree } });
  const pushed = made.then(push);
  const commit = pushed.catch(() => undefined).then(() => made);
  // Its failure is the first run's to report.
  commit.catch(() => undefined);
  sharedBases.set(project.root, { commit, runs: new Set([run]) });
  return pushed;
}

function assignmentOf(
  { lease: { record }, settings, parent, allowance, network }: DriverContext,
  from: Usage,
): Assignment {
  // Its own cap is part of its allowance, and any waiting is done here.
  const { project, remote: _here, maxCost: _cap, quotaWaitMs: _wait, ...plan } = record.plan;
  const { timeoutMs, maxTurns, graceTurns, graceMs, stallMs, repairs, verifyMs, crossCheck, sandbox } = settings;
  const { tokens, cost } = allowance();
  const upTo = (used: number, more: number | undefined): number | undefined =>
    more === undefined ? more : used + more;
  return {
    stretch: randomBytes(6).toString("hex"),
    name: record.name,
    plan: {
      ...plan,
      cwd: relative(project, plan.cwd).replaceAll(sep, "/"),
      // A worker knows skills by name, not by this machine's paths.
      skills: plan.skills?.flatMap((file) => parent.skills().find(file)).map(({ name }) => name),
      timeoutMs: plan.timeoutMs ?? timeoutMs,
      maxTurns: plan.maxTurns ?? maxTurns,
      fallbackModels: plan.fallbackModels ?? settings.fallbackModels,
      // A scout's `verify` is about the checkout, so it runs here.
      verify: isIsolated(plan.mode) ? plan.verify : undefined,
    },
    limits: { graceTurns, graceMs, stallMs, repairs, verifyMs, crossCheck, repeatLimit: settings.repeatLimit },
    sandbox: requestedSandbox({ ...sandbox, network: network() }),
    from,
    allowance: { tokens: upTo(record.usage.tokens, tokens), cost: upTo(record.usage.cost, cost) },
  };
}

/** Resolves with what the run's record must keep while it is out. */
export async function send(
  context: DriverContext,
  project: Project,
  remoteStore: RemoteStore,
  inbox: string[],
  from: Usage,
): Promise<Pick<RemoteState, "stretch" | "withheld">> {
  const { lease } = context;
  const { store, record } = lease;
  const work = isIsolated(record.plan.mode) ? new IsolatedWork(lease) : undefined;
  const asItIs = async (): Promise<{ trees: Trees; withheld: [] }> => {
    const { tree } = await project.exclusively(() => project.baseline([]));
    return { trees: { before: tree, after: tree }, withheld: [] };
  };
  const { trees, withheld } = await (work ? treesToSend(work) : asItIs());
  const names = withheld.map(({ path }) => toText(path));
  if (names.length) lease.note(`Ignored, so not sent to the worker and left as they were: ${listed(names, 8)}.`);

  const assignment = assignmentOf(context, from);
  const progress = { ...progressIn(record), attempt: 0, steers: 0, inbox, notes: [] };
  const transfer = { assignment, progress, trees, files: readRunFiles(store, record.id) };
  await pushOnSharedBase(project, record.id, trees.before, async (parent) =>
    remoteStore.put("run", await pack(project.repo, transfer, parent)),
  );
  return { stretch: assignment.stretch, withheld };
}
