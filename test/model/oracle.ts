// What must hold after each step. It reads the checkout, plain git and Belay's reports, and none of Belay's code.
import { expect } from "vitest";
import type { Run } from "../../src/contract/run.ts";
import type { Folder } from "../support/folder.ts";
import { listing } from "../support/listing.ts";
import type { Child } from "./child.ts";

/** Each file's lines. */
export type Tree = Map<string, string[]>;

export const wordsOf = (text: string | undefined) => text?.match(/\b(user|child\d)-\d+(-BAD)?/g) ?? [];

export const treeOf = (repo: Folder): Tree =>
  new Map(Object.entries(listing(repo.root)).map(([file, text]) => [file, text.slice(4).split("\n")]));

export const wordsIn = (tree: Tree, files = [...tree.keys()]) =>
  new Set(files.flatMap((file) => wordsOf(tree.get(file)?.join("\n"))));

export const changedFiles = (before: Tree, after: Tree) =>
  [...new Set([...before.keys(), ...after.keys()])].filter((file) => `${before.get(file)}` !== `${after.get(file)}`);

const named = ({ changes }: Run) => [...changes.files, ...(changes.shared ?? [])];
export const warns = ({ warnings }: Run, code: string) => warnings.some((warning) => warning.code === code);
const hasPassed = ({ evidence }: Run) => evidence.some(({ check, ok }) => check === "verify" && ok);

const inCheckpoint = (repo: Folder, { checkpoint }: Run, ...args: string[]) =>
  repo.git(`--git-dir=${checkpoint.repo}`, ...args.map((arg) => arg.replace("COMMIT", checkpoint.commit)));

/** The first guarantee. `child` is the one whose step, landing or verb took the checkout from `before` to `after`. */
export function usersLinesSurvive(before: Tree, after: Tree, child: Child) {
  const lost = [...wordsIn(before).difference(wordsIn(after))].filter((word) => word.startsWith("user"));
  expect(
    lost.filter((word) => !child.mayRemove.has(word)),
    "lines of the user's that were lost",
  ).toEqual([]);
}

/** The second, for the files that a step changed. */
export function changesAreListed(before: Tree, after: Tree, reports: Run[], isIgnored: (file: string) => boolean) {
  const unlisted = changedFiles(before, after).filter((file) => !reports.some((run) => named(run).includes(file)));
  expect(
    unlisted.filter((file) => !isIgnored(file)),
    "changed files that no report names",
  ).toEqual([]);
}

export function isReallyUndone(before: Tree, after: Tree, child: Child, all: boolean) {
  const { files, shared = [] } = child.run.changes;
  const taken = all ? named(child.run) : files.filter((file) => !shared.includes(file));
  expect([...wordsIn(after, taken).intersection(child.words)], "its lines that an undo left").toEqual([]);
  if (taken.length) expect(changedFiles(before, after), "what an undo changed").not.toEqual([]);
}

/** The second, for a report that `show` has just given. */
export function reportIsTrue(repo: Folder, child: Child) {
  const { run, words, landed } = child;
  const { state, files } = run.changes;
  const tree = treeOf(repo);
  const present = [...wordsIn(tree).intersection(words)];

  if (run.status === "completed") expect(child.hasAnswered, "a completed run has answered").toBe(true);
  if (child.isDirect)
    expect(
      files.filter((file) => !child.touched.has(file)),
      "listed files that it never changed",
    ).toEqual([]);
  else
    expect(
      present.filter((word) => !landed.has(word)),
      "lines in the checkout that never landed",
    ).toEqual([]);
  if (!child.isDirect && !child.isIsolated) expect(state).toBe("none");

  if (state === "undone" && !warns(run, "tree-differs") && !warns(run, "shared-files"))
    expect([...wordsIn(tree, files).intersection(words)], "lines of an undone run").toEqual([]);
  if (hasPassed(run)) {
    expect(child.hasWrittenSinceCheck, "a pass from before its last write").toBe(false);
    if (child.isIsolated && state === "held")
      expect(run.evidence.find(({ check }) => check === "verify").tree).toBe(
        inCheckpoint(repo, run, "rev-parse", "COMMIT^{tree}").trim(),
      );
  }
}

/** Each line that the child's patch adds to a file, by file. */
function addedBy(patch: string, child: Child) {
  return patch.split(/^diff --git /m).flatMap((part) => {
    const file = /^\+\+\+ b\/(.*)/m.exec(part)?.[1];
    const words = wordsOf(part.match(/^\+.*/gm)?.join("\n")).filter((word) => child.words.has(word));
    return file && words.length ? { file, words } : [];
  });
}

export function appliedIsThere(repo: Folder, child: Child, patch: string) {
  if (child.run.changes.state !== "applied" || warns(child.run, "tree-differs")) return;
  // It may have moved or removed what it had added.
  if (/^(deleted file|rename from)/m.test(patch)) return;
  const tree = treeOf(repo);
  const missing = addedBy(patch, child).filter(({ file }) => !tree.has(file));
  expect(missing, "applied files that are not there").toEqual([]);
  // Its patch also has what the user saved during its commands.
  const added = new Set(wordsOf(patch.match(/^\+.*/gm)?.join()));
  if (addedBy(patch, child).length) expect(wordsIn(tree).isDisjointFrom(added), "applied lines").toBe(false);
}
