import { isInside, realTarget } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { ANSWER_LIMIT, type Report, type Warning } from "../contract/run.ts";
import { projectOf } from "../git/paths.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { nearest } from "../text/nearest.ts";
import { clip, listed, quoted } from "../text/plain.ts";
import { repositoryOf } from "../work/project.ts";
import { isUnattended } from "./away.ts";
import { workspaceOf } from "./workspaces.ts";

function awayNotes(store: Store, record: RunRecord): string[] {
  const { id, away } = record;
  if (!away) return [];
  const where = away.isBack
    ? "A worker has brought it to a result"
    : `It is with the workers of "${away.remote.taskQueue}"`;
  const next = isUnattended(store, record)
    ? ` "belay collect ${id}" takes its result, and "belay pause ${id}" pauses it.`
    : "";
  return [`${where}.${next}`, ...(away.trouble ? [away.trouble] : [])];
}

/** A warning about a passed `verify`, or about changes, goes with them. */
export function warningsOf({ warnings = [], evidence, changes }: RunRecord): Warning[] {
  const isOver: Record<string, boolean> = {
    "verify-blind": !evidence.some(({ check, ok }) => check === "verify" && ok),
    "install-needed": ["none", "undone", "discarded"].includes(changes.state),
  };
  return warnings.filter(({ code }) => !isOver[code]);
}

export function reportOf(store: Store, record: RunRecord): Report {
  const { id, name, plan, status, reason, error, changes, interrupted, evidence, usage, question } = record;
  const notes = [...record.notes, ...awayNotes(store, record)];
  const fits = status === "completed" || evidence.some(({ check, ok }) => check === "schema" && ok);
  const run = {
    id,
    name,
    agent: plan.agent,
    model: plan.model,
    mode: plan.mode,
    status,
    reason,
    error,
    answer: clip(store.readAnswer(id), ANSWER_LIMIT),
    answerFile: store.answerFile(id),
    output: fits ? record.output : undefined,
    tools: plan.tools,
    changes: { state: changes.state, files: changes.files },
    checkpoint: changes.commits && { repo: repositoryOf(store, plan.project), commit: changes.commits.after },
    workspace: workspaceOf(store, record),
    interrupted,
    evidence,
    warnings: warningsOf(record),
    usage,
  };
  // A copy, without the fields that are unset.
  return JSON.parse(JSON.stringify({ run, notes, question }));
}

/** The runs of the project around `cwd`, oldest first. */
export function runsOfProject(store: Store, cwd: string, onProblem?: (message: string) => void): RunRecord[] {
  const here = realTarget(cwd);
  const root = projectOf(here);
  const belongs = ({ plan, launchedIn, asideOf, guest }: RunRecord): boolean =>
    !asideOf &&
    !guest &&
    (plan.project === root || launchedIn === root || (root === here && isInside(plan.project, here)));
  return store.readAll(store.ids(), onProblem).filter(belongs);
}

/**
 * The run that an id, a unique prefix, a name or "last" means. Each of `scopes` lists runs oldest first, and a wider
 * one is read only if the one before has no match. A name that was used again means its newest run.
 */
export function findRun(store: Store, reference: string, scopes: readonly (() => RunRecord[])[]): RunRecord {
  const wanted = reference.trim().toLowerCase();
  const exact = store.read(wanted);
  if (exact) return exact;
  const known: string[] = [];
  for (const scope of wanted === "last" ? scopes.slice(0, 1) : scopes) {
    const records = scope();
    const named = records.findLast(({ name }) => wanted === "last" || name.toLowerCase() === wanted);
    if (named) return named;
    const [match, ...others] = records.filter(({ id }) => wanted && id.startsWith(wanted));
    if (match && !others.length) return match;
    if (match) {
      const ids = [match, ...others].map(({ id }) => id);
      throw new Refusal(`${quoted(reference)} could be any of ${listed(ids, 6)}. Give more of the id.`);
    }
    known.push(...records.slice(-200).flatMap(({ id, name }) => [id, name]));
  }
  throw new Refusal(
    `No run here is called ${quoted(reference)}. ${known.length ? nearest(wanted, known) : "There are no runs yet."}`,
  );
}

export function recentCalls(store: Store, id: string): string[] {
  const mark = (ok: boolean | undefined): string => (ok ? "" : ok === false ? " (failed)" : " (no result)");
  const calls = store.journal(id).calls().slice(-8);
  return calls.map(({ summary, result }) => summary + mark(result?.ok));
}
