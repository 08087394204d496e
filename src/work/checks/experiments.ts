// The two trees that show what a passed `verify` is worth. Each is the tree that passed, with a part of the run undone:
//
//                 code    tests and the command's files
//   oldTests      new     old                             should pass
//   oldCode       old     new                             should fail

import { posix, relative } from "node:path";
import { textOf } from "../../git/edits.ts";
import { type Edit, type Entry, entryOf, same } from "../../git/entry.ts";
import { type RawPath, toRaw, toText } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import { mixedKindOf } from "../../rules/evidence/mixed-files.ts";
import { hasNewTests, isProse, isRunnerFile, isTest, wordsOf } from "../../rules/evidence/test-files.ts";
import type { IsolatedWork } from "../isolated/isolated-work.ts";
import { commandFiles } from "./command-files.ts";

export interface Experiment {
  tree: string;
  /** The files whose edits it lacks, wholly or in part. */
  undone: RawPath[];
}

/** A file as an experiment has it. Without an entry, it is missing. */
interface Version {
  path: RawPath;
  entry?: Entry;
  bytes?: Buffer;
}

/** One file's edit, taken apart. A version is unset if the edit has nothing of that kind to undo. */
interface Parts {
  oldTests?: Version;
  oldCode?: Version;
  tests?: { before?: string; after?: string };
  /** Set for a new source file with tests inside, which no run without its code would reach. */
  isInseparable?: boolean;
}

async function partsOf(repo: Repository, { path, before, after }: Edit, isCommands: boolean): Promise<Parts> {
  const whole = { path, entry: before };
  const isRunner = isCommands || isRunnerFile(path);
  const mixed = isTest(path) ? undefined : mixedKindOf(path);
  if (!mixed && !isTest(path)) return isRunner ? { oldTests: whole } : { oldCode: whole };
  const [old, now] = await Promise.all([textOf(repo, before?.blob), textOf(repo, after?.blob)]);
  if (!mixed) return { oldTests: whole, tests: isProse(path) ? undefined : { before: old, after: now } };

  const [oldPart, newPart] = [mixed.testPart(old ?? ""), mixed.testPart(now ?? "")];
  if (oldPart === newPart) return { oldCode: whole };
  const tests = isRunner ? undefined : { before: oldPart || undefined, after: newPart || undefined };
  if (!before || !after) return { oldCode: whole, tests, isInseparable: !before && !isRunner };
  const version = ({ mode }: Entry, text = "", other = ""): Version => {
    const bytes = Buffer.from(mixed.withTestsOf(text, other), "latin1");
    return { path, entry: entryOf(mode, bytes), bytes };
  };
  const [oldRest, newRest] = [old, now].map((text = "") => mixed.withTestsOf(text, "").replace(/\s+/g, " "));
  if (oldRest === newRest) return { oldTests: whole, tests };
  return { oldTests: version(after, now, old), oldCode: version(before, old, now), tests };
}

/** In a batch, `passed` has others' changes too. It serves unless they are in this run's files. */
async function startingTree({ project: { repo }, commits }: IsolatedWork, edits: Edit[], passed: string) {
  const own = await repo.treeOf(commits.after);
  if (own === passed) return own;
  const files = await repo.files(passed);
  return edits.every(({ path, after }) => same(files.get(path), after)) ? passed : own;
}

/** An experiment is missing if the run's changes give it nothing to show. */
export async function experimentsFor(
  work: IsolatedWork,
  passed: string,
): Promise<{ oldTests?: Experiment; oldCode?: Experiment }> {
  const { commits, record, project } = work;
  const { repo } = project;
  const command = Buffer.from(record.plan.verify ?? "").toString("latin1");
  const cwd = toRaw(relative(record.plan.project, record.plan.cwd));
  const [edits, oldFiles] = await Promise.all([repo.edits(commits.before, commits.after), repo.files(commits.before)]);
  const commands = await commandFiles(repo, oldFiles, cwd, command);
  const parts: Parts[] = [];
  for (const edit of edits) parts.push(await partsOf(repo, edit, commands.has(edit.path)));

  const experiment = async (versions: Version[]): Promise<Experiment> => {
    const files = versions.map(({ path, entry }) => [path, entry] as const);
    const draft = { message: "A cross-check", tree: await startingTree(work, edits, passed), files };
    const [commit = ""] = await repo.commit([draft], { blobs: versions.flatMap(({ bytes }) => bytes ?? []) });
    return { tree: await repo.treeOf(commit), undone: versions.map(({ path }) => path) };
  };
  const named = new Set(wordsOf(command).map((word) => posix.join(cwd, word)));
  const hadTests = [...oldFiles.keys()].some(isTest);
  // The command cannot do without a new file that it names, and some runners fail when they find no test.
  const isNeeded = ({ path, entry }: Version): boolean => !entry && (named.has(path) || (!hadTests && isTest(path)));
  const oldTests = parts.flatMap((part) => part.oldTests ?? []).filter((version) => !isNeeded(version));
  const oldCode = parts.flatMap((part) => part.oldCode ?? []).filter(({ path }) => !isProse(toText(path)));
  const tests = (side: "before" | "after"): string[] => parts.flatMap((part) => part.tests?.[side] ?? []);
  const canTellApart = oldCode.length > 0 && !parts.some(({ isInseparable }) => isInseparable);
  return {
    oldTests: oldTests.length ? await experiment(oldTests) : undefined,
    oldCode: canTellApart && hasNewTests(tests("before"), tests("after")) ? await experiment(oldCode) : undefined,
  };
}
