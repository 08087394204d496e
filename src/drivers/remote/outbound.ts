// Sends a run's first parcel to the git remote.
import { randomBytes } from "node:crypto";
import { relative, sep } from "node:path";
import { guestSandbox } from "../../config/sandbox.ts";
import type { Usage } from "../../contract/run.ts";
import { toText } from "../../git/paths.ts";
import type { RelayHome } from "../../runs/away.ts";
import { networkOf } from "../../runs/supervisor/hosts.ts";
import { type Away, addNote, type RunRecord } from "../../store/record.ts";
import { listed } from "../../text/plain.ts";
import type { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { type Trees, treesToSend } from "../../work/isolated/transit.ts";
import type { Project } from "../../work/project.ts";
import type { Depot } from "./remote-store.ts";
import { type Brief, commitOf, pack, readRunFiles } from "./transfer.ts";

/**
 * Git leaves out of a push only what a parent commit on the remote holds. So the runs that are out together descend
 * from one commit of the user's tree, and only the first of them sends it.
 */
const anchors = new Map<string, { commit: Promise<string>; runs: Set<string> }>();

export function releaseAnchor(project: Project, run: string): void {
  const runs = anchors.get(project.root)?.runs;
  if (runs?.delete(run) && !runs.size) anchors.delete(project.root);
}

async function pushOnAnchor(
  project: Project,
  run: string,
  tree: string,
  push: (parent: string) => Promise<void>,
): Promise<void> {
  const anchor = anchors.get(project.root);
  if (anchor) {
    anchor.runs.add(run);
    return push(await anchor.commit);
  }
  const made = commitOf(project.repo, "The user's tree", { trees: { before: tree, after: tree } });
  const pushed = made.then(push);
  const commit = pushed.catch(() => undefined).then(() => made);
  // Its failure is the first run's to report.
  commit.catch(() => undefined);
  anchors.set(project.root, { commit, runs: new Set([run]) });
  return pushed;
}

function briefOf(record: RunRecord, home: RelayHome, from: Usage, isWriter: boolean): Brief {
  const { project, remote: _here, ...plan } = record.plan;
  const { timeoutMs, maxTurns, graceTurns, graceMs, stallMs, repairs, verifyMs, sandbox } = home.settings;
  const { tokens, cost } = home.allowance();
  const upTo = (used: number, more: number | undefined): number | undefined =>
    more === undefined ? more : used + more;
  return {
    stretch: randomBytes(6).toString("hex"),
    name: record.name,
    plan: {
      ...plan,
      cwd: relative(project, plan.cwd).replaceAll(sep, "/"),
      skills: plan.skills && home.skillNames(plan.skills),
      timeoutMs: plan.timeoutMs ?? timeoutMs,
      maxTurns: plan.maxTurns ?? maxTurns,
      // A scout's `verify` is about the checkout, so it runs here.
      verify: isWriter ? plan.verify : undefined,
    },
    limits: { graceTurns, graceMs, stallMs, repairs, verifyMs },
    sandbox: guestSandbox({ ...sandbox, network: networkOf(home.store, record, sandbox) }),
    from,
    allowance: { tokens: upTo(record.usage.tokens, tokens), cost: upTo(record.usage.cost, cost) },
  };
}

export interface Outbound {
  record: RunRecord;
  project: Project;
  /** Missing for a scout. */
  work?: IsolatedWork;
  depot: Depot;
}

/** Resolves with what the run's record must keep while it is out. */
export async function send(
  { record, project, work, depot }: Outbound,
  home: RelayHome,
  inbox: string[],
  from: Usage,
): Promise<Pick<Away, "stretch" | "withheld">> {
  const asItIs = async (): Promise<{ trees: Trees; withheld: [] }> => {
    const { tree } = await project.exclusively(() => project.baseline([]));
    return { trees: { before: tree, after: tree }, withheld: [] };
  };
  const { trees, withheld } = await (work ? treesToSend(work) : asItIs());
  const names = withheld.map(({ path }) => toText(path));
  if (names.length) addNote(record, `Ignored, so not sent to the worker and left as they were: ${listed(names, 8)}.`);

  const brief = briefOf(record, home, from, Boolean(work));
  const { usage, evidence, warnings, refusedHosts, plan, id } = record;
  const progress = {
    attempt: 0,
    steers: 0,
    inbox,
    usage,
    evidence,
    warnings,
    refusedHosts,
    notes: [],
    tools: plan.tools,
  };
  const parcel = { brief, progress, trees, files: readRunFiles(home.store, id) };
  await pushOnAnchor(project, id, trees.before, async (parent) =>
    depot.put("run", await pack(project.repo, parcel, parent)),
  );
  return { stretch: brief.stretch, withheld };
}
