import type { Surface, Verb } from "../contract/manage.ts";
import { Refusal } from "../contract/refusal.ts";
import { hasUnappliedWork, isIsolated } from "../contract/run.ts";
import { leftOf, reversed, sideOf } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import { mergeEdits } from "../git/merge.ts";
import type { RawPath } from "../git/paths.ts";
import type { Repository } from "../git/repository.ts";
import { stepText } from "../reports/words.ts";
import { type ChangeEvent, type Commits, canUndo, landedPart, missedOf } from "../rules/lifecycle/changes.ts";
import { movedRefsText } from "../rules/refs.ts";
import type { Lease } from "../store/lease.ts";
import { historyOf } from "../work/isolated/history.ts";
import { Project } from "../work/project.ts";
import type { Attempt } from "./apply.ts";
import { differingFiles, editsOf, namesOf } from "./observe.ts";
import { othersLanded, titleOf } from "./other-runs.ts";
import { transfer } from "./transfer.ts";

const ONCE_BACK = 'If they are stashed or on another branch, "undo" works once they are back.';
const FOUND_NOTHING = `The undo found nothing: the changes are not in the checkout now. ${ONCE_BACK}`;

/** The applied runs that changed one of these files after `edits` had. */
async function laterRuns(lease: Lease, { repo }: Project, edits: readonly Edit[]): Promise<string[]> {
  const found = new Set<string>();
  const blocked = Map.groupBy(edits, ({ path }) => path);
  for (const { other, landed } of othersLanded(lease)) {
    const theirs = await editsOf(repo, landed);
    const metByThem = theirs.flatMap(({ path, before }) =>
      (blocked.get(path) ?? []).map((edit) => ({ edit, now: before })),
    );
    if ((await leftOf(repo, metByThem)).length) found.add(titleOf(other));
  }
  return [...found];
}

/** Those of `edits` of which the undo that made `taken` found nothing. */
async function notFound(repo: Repository, edits: readonly Edit[], taken: readonly Edit[]): Promise<Edit[]> {
  const byPath = new Map(taken.map((edit) => [edit.path, edit]));
  const sides = edits.flatMap((edit) => {
    const undoing = byPath.get(edit.path);
    return undoing ? [undoing.before, undoing.after].map((now) => ({ edit, now })) : [];
  });
  const found = new Set(await leftOf(repo, sides));
  return edits.filter((edit) => !found.has(edit));
}

/** Once they are out of the tree, edits that were set apart can join the rest, so that `apply` makes them all again. */
async function rejoined(
  { record }: Lease,
  { repo }: Project,
  commits: Commits,
  made: readonly Edit[],
): Promise<Commits> {
  const apart = [...(commits.missed ?? []), ...(commits.earlier ?? [])];
  const paths = new Set(apart.map(({ path }) => path));
  const taken = made.filter(({ path }) => paths.has(path));
  // Held work builds on them as they were.
  if (commits.landed && record.changes.state !== "applied") return { ...commits, earlier: undefined };
  const [before = "", after = ""] = await repo.commit(
    [
      { message: "Without this run", tree: await repo.treeOf(commits.before), files: sideOf(taken, "after") },
      {
        message: "What was undone",
        tree: await repo.treeOf(commits.after),
        files: sideOf(taken, "before"),
        parents: [commits.after, 0],
      },
    ],
    { run: record.id },
  );
  const written = new Set(taken.map(({ path }) => path));
  const replaced = (await repo.edits(commits.before, commits.after)).filter(({ path }) => written.has(path));
  return { before, after, missed: await notFound(repo, [...apart, ...replaced], taken) };
}

function nothingToUndo({ record }: Lease, surface: Surface | undefined): Refusal {
  const { id, changes, movedRefs = [] } = record;
  const rest = changes.partlyUndone && `${stepText(surface, "undo", id, "all")} takes back the files that were left.`;
  const lead = `Run ${id} has nothing to undo: its changes are "${changes.state}".`;
  return new Refusal([lead, rest, movedRefsText(movedRefs)].filter(Boolean).join(" "));
}

async function blockedText(lease: Lease, project: Project, edits: readonly Edit[], conflicts: RawPath[]) {
  const blocked = edits.filter(({ path }) => conflicts.includes(path));
  const runs = await laterRuns(lease, project, blocked).catch(() => []);
  const first = runs.length ? `First undo the later run ${runs.join(" and ")}, or take` : "Take";
  const way = `Nothing was undone. ${first} those edits back, or use "diff" and undo it by hand.`;
  return `Later edits conflict with the undo in ${namesOf(conflicts)}. ${way} As in git, an edit to a line next to the run's is a conflict too.`;
}

/** Takes back the newest landing, which is then held. Undefined if the run has no other, so that all of it is undone. */
async function undoLast(
  lease: Lease,
  project: Project,
  all: boolean,
  signal: AbortSignal,
): Promise<Attempt | undefined> {
  const { id, plan, changes } = lease.record;
  const { commits, last, marked } = changes;
  const whole = 'A plain "undo" takes back all of its changes.';
  if (all) throw new Refusal('"all" and "last" do not go together. Give one of them.');
  if (!isIsolated(plan.mode)) throw new Refusal(`Run ${id} wrote in the checkout, so it has no landings. ${whole}`);
  if (!commits || !canUndo(changes, false)) return undefined;
  if (!last || marked) throw new Refusal(`Run ${id} has no newest landing that can be taken back alone. ${whole}`);
  const { repo } = project;
  const edits = await repo.edits(last.before, last.after);
  const landed = await repo.treeOf(landedPart(commits).after);
  const { tree, stuck } = await project.exclusively(() => mergeEdits(repo, landed, edits.map(reversed)));
  const paths = stuck.map(({ path }) => path);
  if (stuck.length) return { ok: false, message: await blockedText(lease, project, edits, paths) };
  if (!commits.earlier?.length && tree === (await repo.treeOf(commits.before))) return undefined;
  const history = historyOf(repo, id);
  const event = async (made: readonly Edit[]): Promise<ChangeEvent | undefined> => {
    if (!made.length) return undefined;
    const checkpoint = await history.describe(await history.withLanded(commits, { tree }));
    return {
      type: "checkpointed",
      checkpoint: { ...checkpoint, last: undefined },
      conflicts: changes.state === "conflict",
    };
  };
  const { conflicts, made } = await transfer(lease, project, {
    direction: "undo",
    around: last.after,
    edits,
    event,
    signal,
  });
  if (conflicts.length) return { ok: false, message: await blockedText(lease, project, edits, conflicts) };
  if (!made.length) return { ok: false, message: FOUND_NOTHING };
  const files = namesOf(made.map(({ path }) => path));
  return { ok: true, message: `Its newest landing is undone in ${files}, and is held for "apply" or "discard".` };
}

/** Takes applied changes back, keeping later edits. `all` includes the files that others may have changed too. */
export async function undo(lease: Lease, { all = false, last, surface }: Verb, signal: AbortSignal): Promise<Attempt> {
  const project = Project.of(lease);
  const newest = last && (await undoLast(lease, project, all, signal));
  if (newest) return newest;
  const { changes } = lease.record;
  const { state, partlyUndone, commits, shared = [] } = changes;
  // What a stash or another branch hid from the last undo may be back.
  const back = state === "undone" ? await differingFiles(project, changes) : new Set();
  if (!commits || !(canUndo(changes, all) || back.size)) throw nothingToUndo(lease, surface);

  const isChosen = ({ path }: Edit): boolean =>
    (all || !shared.includes(path)) &&
    (state !== "undone" || back.has(path) || Boolean(partlyUndone && shared.includes(path)));
  const landed = changes.marked?.commits ?? landedPart(commits);
  const edits = (await project.repo.edits(landed.before, landed.after)).filter(isChosen);
  const earlier = [...missedOf(changes), ...(landed.earlier ?? [])].filter(isChosen);
  const chosen = new Set([...earlier, ...edits].map(({ path }) => path));
  const event = async (made: readonly Edit[]): Promise<ChangeEvent | undefined> => {
    if (chosen.size && !made.length) return undefined;
    const whole = all || (state === "undone" && !partlyUndone && !shared.some((path) => back.has(path)));
    return {
      type: "undone",
      all: whole,
      commits: earlier.length ? await rejoined(lease, project, commits, made) : undefined,
    };
  };
  const { conflicts, made } = await transfer(lease, project, {
    direction: "undo",
    around: landed.after,
    edits,
    earlier,
    event,
    signal,
  });

  if (conflicts.length)
    return { ok: false, message: await blockedText(lease, project, [...earlier, ...edits], conflicts) };
  if (chosen.size && !made.length) return { ok: false, message: FOUND_NOTHING };
  const written = new Set(made.map(({ path }) => path));
  return { ok: true, message: undoneText(lease, chosen.difference(written), written.difference(chosen), surface) };
}

function undoneText(
  { record: { id, changes } }: Lease,
  missing: Set<RawPath>,
  renamed: Set<RawPath>,
  surface?: Surface,
): string {
  const why = "they may hold work that is not the child's";
  return [
    changes.partlyUndone
      ? `Undone, except for these files, as ${why}: ${namesOf(changes.shared ?? [])}. ${stepText(surface, "undo", id, "all")} reverts or deletes them too.`
      : "The changes are undone.",
    missing.size &&
      (renamed.size
        ? `It did not find ${namesOf(missing)} under those names, and followed a rename to ${namesOf(renamed)}.`
        : `The changes to these files were not in the checkout: ${namesOf(missing)}. ${ONCE_BACK}`),
    hasUnappliedWork({ changes }) &&
      'Its later work had not landed, so all of it is now held for "apply" or "discard".',
  ]
    .filter(Boolean)
    .join(" ");
}
