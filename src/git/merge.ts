import { sideOf } from "./edits.ts";
import type { Edit } from "./entry.ts";
import { type RawPath, splitNul } from "./paths.ts";
import type { Draft, Repository } from "./repository.ts";

export type Side = Pick<Draft, "tree" | "files">;

export interface Merge {
  /** With conflict markers in the files that conflict. */
  tree: string;
  conflicts: RawPath[];
}

/** Git labels conflict markers with the names of the two branches. */
const OURS = "your-tree";
const THEIRS = "this-run";

/** Carries the change from `base` to `theirs` over to `ours`. It touches no file, and needs the project's lock. */
export async function merge(repo: Repository, base: Side, ours: Side, theirs: Side): Promise<Merge> {
  // Git 2.39's merge-tree takes no merge base, so the three sides are made into a small history.
  await repo.commit([
    { ...base, message: "base" },
    { ...ours, message: "ours", parents: [0], branch: OURS },
    { ...theirs, message: "theirs", parents: [0], branch: THEIRS },
  ]);
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", OURS, THEIRS];
  const [tree, ...conflicts] = splitNul(await repo.git(args, { alsoOk: 1 }));
  if (!tree) throw new Error(`git merge-tree gave no result in ${repo.folder}.`);
  // Where a file and a folder collide, git names the file after the branch that it came from.
  const original = (path: RawPath): RawPath => path.replace(new RegExp(`~(${OURS}|${THEIRS})$`), "");
  return { tree, conflicts: [...new Set(conflicts.map(original))] };
}

/** Makes `edits`, which have each file once, in `tree`. Those that conflict are left out, and returned. */
export async function mergeEdits(
  repo: Repository,
  tree: string,
  edits: readonly Edit[],
): Promise<{ tree: string; stuck: Edit[] }> {
  if (!edits.length) return { tree, stuck: [] };
  const merged = await merge(
    repo,
    { tree, files: sideOf(edits, "before") },
    { tree },
    { tree, files: sideOf(edits, "after") },
  );
  if (!merged.conflicts.length) return { tree: merged.tree, stuck: [] };
  const conflicts = new Set(merged.conflicts);
  const free = edits.filter(({ path }) => !conflicts.has(path));
  if (free.length === edits.length) return { tree, stuck: [...edits] };
  const rest = await mergeEdits(repo, tree, free);
  return { tree: rest.tree, stuck: [...edits.filter(({ path }) => conflicts.has(path)), ...rest.stuck] };
}

/** Each conflict in a file of such a merge, with its two sides given other names. */
export function conflictsIn(text: string, ours: string, theirs: string): string[] {
  const conflict = new RegExp(`^<{7,} ${OURS}[^\\n]*(\\n[^]*?)^>{7,} ${THEIRS}`, "gm");
  return [...text.matchAll(conflict)].map(([, sides]) => `<<<<<<< ${ours}${sides}>>>>>>> ${theirs}`);
}

export const SIDES_IN_FILES = `In the files, "${OURS}" marks their side and "${THEIRS}" marks yours.`;

/** A file of such a merge, with each conflict settled for the run. */
export function withRunsSide(text: string): string {
  const conflict = new RegExp(`^<{7,} ${OURS}[^]*?^={7,}\\r?\\n([^]*?)^>{7,} ${THEIRS}[^\\n]*\\n?`, "gm");
  return text.replace(conflict, "$1");
}

/** Those of `paths` that hold a marker of such a merge. */
export async function hasMarkers(repo: Repository, tree: string, paths: readonly RawPath[]): Promise<RawPath[]> {
  if (!paths.length) return [];
  const files = [...(await repo.files(tree))].filter(([path]) => paths.includes(path));
  const marker = new RegExp(`^(<{7,} ${OURS}|>{7,} ${THEIRS})`, "m");
  const found: RawPath[] = [];
  let at = 0;
  for await (const bytes of repo.read(files.map(([, { blob }]) => blob))) {
    const [path = ""] = files[at++] ?? [];
    if (marker.test(bytes.toString("latin1"))) found.push(path);
  }
  return found;
}
