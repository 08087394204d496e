import { isInside, realTarget } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { projectOf } from "../git/paths.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { nearest } from "../text/nearest.ts";
import { listed, quoted } from "../text/plain.ts";

/** The runs of the project around `cwd`, oldest first. */
export function runsOfProject(store: Store, cwd: string, onProblem?: (message: string) => void): RunRecord[] {
  return store.readAll(store.ids(), onProblem).filter(belongsTo(cwd));
}

/** Tells whether a run is one of the project around `cwd`. */
export function belongsTo(cwd: string): (record: RunRecord) => boolean {
  const here = realTarget(cwd);
  const root = projectOf(here);
  return ({ plan, launchedIn, asideOf, hosted }: RunRecord): boolean =>
    !asideOf &&
    !hosted &&
    (plan.project === root || launchedIn === root || (root === here && isInside(plan.project, here)));
}

/**
 * The run that an id, a unique prefix, a name or "last" means. Each of `scopes` lists runs oldest first, and a wider
 * one is read only if the one before has no match. "last", and a name that was used again, mean the newest run.
 * `elsewhere` says where else a run may be, if there is no match.
 */
export function findRun(
  store: Store,
  reference: string,
  scopes: readonly (() => RunRecord[])[],
  elsewhere = (): string => "",
): RunRecord {
  const wanted = reference.trim().toLowerCase();
  const exact = store.read(wanted);
  if (exact) return exact;
  if (store.workflows.read(wanted)) {
    throw new Refusal(
      `${wanted} is a run of a workflow. Use "belay workflow show ${wanted}" or "belay workflow resume ${wanted}".`,
    );
  }
  const known: string[] = [];
  for (const scope of scopes) {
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
    `No run here is called ${quoted(reference)}. ${known.length ? nearest(wanted, known) : "There are no runs yet."}\n${elsewhere()}`.trim(),
  );
}
