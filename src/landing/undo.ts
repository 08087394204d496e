import { Refusal } from "../contract/refusal.ts";
import { leftOf, sideOf } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import type { RawPath } from "../git/paths.ts";
import { type ChangeEvent, type Commits, canUndo, landedPart } from "../rules/lifecycle/changes.ts";
import { movedRefsText } from "../rules/refs.ts";
import type { Lease } from "../store/lease.ts";
import { oneLine } from "../text/plain.ts";
import { Project } from "../work/project.ts";
import type { Attempt } from "./apply.ts";
import { differingFiles, editsOf, namesOf } from "./observe.ts";
import { transfer } from "./transfer.ts";

const ONCE_BACK = 'If they are stashed or on another branch, "undo" works once they are back.';

/** The applied runs that changed one of these files after `edits` had. */
async function laterRuns({ store, record }: Lease, { repo }: Project, edits: readonly Edit[]): Promise<string[]> {
  const found = new Set<string>();
  const blocked = Map.groupBy(edits, ({ path }) => path);
  for (const { id, name, plan, changes } of store.readAll(store.ids())) {
    if (id === record.id || plan.project !== record.plan.project || !changes.commits || !canUndo(changes, true))
      continue;
    const theirs = await editsOf(repo, landedPart(changes.commits));
    const metByThem = theirs.flatMap(({ path, before }) =>
      (blocked.get(path) ?? []).map((edit) => ({ edit, now: before })),
    );
    if ((await leftOf(repo, metByThem)).length) found.add(`${id} (${oneLine(name, 40)})`);
  }
  return [...found];
}

/** Once they are out of the tree, edits that were set apart can join the rest, so that `apply` makes them all again. */
async function rejoined(
  { record }: Lease,
  { repo }: Project,
  commits: Commits,
  made: readonly Edit[],
): Promise<Commits> {
  const paths = new Set(commits.earlier?.map(({ path }) => path));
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
  return { before, after };
}

function nothingToUndo({ record }: Lease): Refusal {
  const { id, changes, movedRefs = [] } = record;
  const rest = changes.partlyUndone && `"belay undo ${id} --all" takes back the files that were left.`;
  const lead = `Run ${id} has nothing to undo: its changes are "${changes.state}".`;
  return new Refusal([lead, rest, movedRefsText(movedRefs)].filter(Boolean).join(" "));
}

/** Takes applied changes back, keeping later edits. `all` includes the files that others may have changed too. */
export async function undo(lease: Lease, all: boolean, signal: AbortSignal): Promise<Attempt> {
  const { changes } = lease.record;
  const { state, partlyUndone, commits, shared = [] } = changes;
  const project = Project.of(lease);
  // What a stash or another branch hid from the last undo may be back.
  const back = state === "undone" ? await differingFiles(project, changes) : new Set();
  if (!commits || !(canUndo(changes, all) || back.size)) throw nothingToUndo(lease);

  const isChosen = ({ path }: Edit): boolean =>
    shared.includes(path) ? all && (state !== "undone" || Boolean(partlyUndone)) : state !== "undone" || back.has(path);
  const landed = changes.marked?.commits ?? landedPart(commits);
  const edits = (await project.repo.edits(landed.before, landed.after)).filter(isChosen);
  const earlier = (landed.earlier ?? []).filter(isChosen);
  const chosen = new Set([...earlier, ...edits].map(({ path }) => path));
  const event = async (made: readonly Edit[]): Promise<ChangeEvent | undefined> => {
    if (chosen.size && !made.length) return undefined;
    const whole = all || (state === "undone" && !partlyUndone);
    return {
      type: "undone",
      all: whole,
      commits: earlier.length ? await rejoined(lease, project, commits, made) : undefined,
    };
  };
  const { conflicts, made } = await transfer(lease, {
    direction: "undo",
    around: landed.after,
    edits,
    earlier,
    event,
    signal,
  });

  if (conflicts.length) {
    const blocked = [...earlier, ...edits].filter(({ path }) => conflicts.includes(path));
    const runs = await laterRuns(lease, project, blocked).catch(() => []);
    const first = runs.length ? `First undo the later run ${runs.join(" and ")}, or take` : "Take";
    const way = `Nothing was undone. ${first} those edits back, or use "diff" and undo it by hand.`;
    return { ok: false, message: `Later edits conflict with the undo in ${namesOf(conflicts)}. ${way}` };
  }
  if (chosen.size && !made.length)
    return { ok: false, message: `The undo found nothing: the changes are not in the checkout now. ${ONCE_BACK}` };
  const written = new Set(made.map(({ path }) => path));
  return { ok: true, message: undoneText(lease, chosen.difference(written), written.difference(chosen)) };
}

function undoneText({ record: { id, changes } }: Lease, missing: Set<RawPath>, renamed: Set<RawPath>): string {
  const why = "they may hold work that is not the child's";
  return [
    changes.partlyUndone
      ? `Undone, except for these files, as ${why}: ${namesOf(changes.shared ?? [])}. "belay undo ${id} --all" reverts or deletes them too.`
      : "The changes are undone.",
    missing.size &&
      (renamed.size
        ? `It did not find ${namesOf(missing)} under those names, and followed a rename to ${namesOf(renamed)}.`
        : `The changes to these files were not in the checkout: ${namesOf(missing)}. ${ONCE_BACK}`),
    changes.state === "held" && 'Its later work had not landed, so all of it is now held for "apply" or "discard".',
  ]
    .filter(Boolean)
    .join(" ");
}
