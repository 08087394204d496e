import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder } from "../base/files.ts";
import { removeEmptyObjects } from "./empty-objects.ts";
import type { Edit, Entry } from "./entry.ts";
import { batchAnswers, type GitCall, ownGit } from "./git.ts";
import { type RawPath, splitNul } from "./paths.ts";

/** Noted in its config, so that a later layout can be told from this one. */
const REPOSITORY_FORMAT = 1;

/** Outranks every .gitattributes: files are stored and merged as the bytes that they are. */
export const RAW_BYTES = "* -text -filter -ident -working-tree-encoding !eol !diff !merge !conflict-marker-size\n";
const SCRATCH = "refs/scratch";
/** How much `read` asks of git at once, unless one blob is larger. */
const BATCH_BYTES = 8 * 1024 ** 2;

/** Git unpacks a small import and deletes its pack, so waiting for that pack to reach the disk gains nothing. */
const AS_LOOSE_OBJECTS = ["-c", "fastimport.unpackLimit=1000000", "-c", "core.fsync=none"];
/** On a disk that ignores case, an import would take `Button.tsx` for `button.tsx`, and so drop a rename. */
const EXACT_NAMES = ["-c", "core.ignoreCase=false"];
const FEW_LINES = 100;

/** A commit to make: `tree` (or nothing) with `files` laid over it. A number as a parent is an earlier draft. */
export interface Draft {
  message: string;
  tree?: string;
  files?: Iterable<readonly [RawPath, Entry | undefined]>;
  parents?: readonly (string | number | undefined)[];
  /** A branch to point at it. Only the holder of the project's lock moves one. */
  branch?: string;
}

function quote(path: RawPath): string {
  return `"${path.replace(/[^ !#-[\]-~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;
}

function importCommand({ message, tree, files = [], parents = [] }: Draft, index: number): string {
  const all = [...files];
  return [
    `reset ${SCRATCH}`,
    `commit ${SCRATCH}`,
    `mark :${index + 1}`,
    `committer Belay <belay@localhost> ${Math.floor(Date.now() / 1000)} +0000`,
    `data ${Buffer.byteLength(message)}`,
    message,
    ...parents
      .filter((parent) => parent !== undefined)
      .map((parent, nth) => `${nth ? "merge" : "from"} ${typeof parent === "number" ? `:${parent + 1}` : parent}`),
    tree ? `M 040000 ${tree} ""` : "deleteall",
    // Deletions go first, so that a file can take a folder's place.
    ...all.flatMap(([path, entry]) => (entry ? [] : `D ${quote(path)}`)),
    ...all.flatMap(([path, entry]) => (entry ? `M ${entry.mode} ${entry.blob} ${quote(path)}` : [])),
    "",
    `get-mark :${index + 1}`,
    `ls :${index + 1} ""`,
    "",
  ].join("\n");
}

/** One change in the raw output of `diff-tree -z`: its modes and blobs at `at`, and then its path. */
function editIn(fields: readonly string[], at: number): Edit {
  const entry = (mode = "", blob = ""): Entry | undefined => (Number(mode) ? { mode, blob } : undefined);
  const [oldMode, newMode, oldBlob, newBlob] = (fields[at] ?? "").slice(1).split(" ");
  return { path: fields[at + 1] ?? "", before: entry(oldMode, oldBlob), after: entry(newMode, newBlob) };
}

/** Belay's own bare repository for one project. It holds every byte itself, and borrows none from the user's. */
export class Repository {
  readonly folder: string;
  readonly #trees = new Map<string, string>();
  #lastEdits?: { between: string; edits: Edit[] };
  #mending?: Promise<void>;

  constructor(folder: string) {
    this.folder = folder;
  }

  git(args: readonly string[], call: Partial<GitCall> = {}): Promise<Buffer> {
    return ownGit(args, { cwd: this.folder, ...call, env: { GIT_DIR: this.folder, ...call.env } });
  }

  /** Clears what a power cut has left. It looks only once, so a run pays for it once and not for each write. */
  mend(): Promise<void> {
    this.#mending ??= removeEmptyObjects(this.folder);
    return this.#mending;
  }

  /** Makes the repository, or mends the one that is there. The caller holds the project's lock. */
  async create(): Promise<void> {
    await this.mend();
    if (existsSync(this.folder)) return;
    makePrivateFolder(dirname(this.folder));
    const draft = mkdtempSync(`${this.folder}-`);
    try {
      // Ids have 40 digits here and each ref is a file, whatever git's defaults. An older git has no `--ref-format`.
      const env = { GIT_DEFAULT_REF_FORMAT: "files" };
      await ownGit(["init", "--quiet", "--bare", "--template=", "--object-format=sha1", "."], { cwd: draft, env });
      mkdirSync(join(draft, "info"));
      writeFileSync(join(draft, "info", "attributes"), RAW_BYTES);
      writeFileSync(join(draft, "config"), `[belay]\n\tformat = ${REPOSITORY_FORMAT}\n`, { flag: "a" });
      renameSync(draft, this.folder);
    } finally {
      rmSync(draft, { recursive: true, force: true });
    }
  }

  /** Stores the blobs and commits in one git process. The last commit becomes the run's ref, which keeps them all. */
  async commit(drafts: readonly Draft[], keep: { run?: string; blobs?: readonly Buffer[] } = {}): Promise<string[]> {
    const refs = drafts.flatMap(({ branch }, index) =>
      branch ? { name: `refs/heads/${branch}`, mark: index + 1 } : [],
    );
    if (keep.run) refs.push({ name: `refs/runs/${keep.run}`, mark: drafts.length });
    // Each of these refs has one writer at a time, so a lock on it was left by a crash.
    for (const { name } of refs) rmSync(join(this.folder, `${name}.lock`), { force: true });
    const commands = drafts.map(importCommand).join("");
    const input = Buffer.concat([
      ...(keep.blobs ?? []).flatMap((blob) => [Buffer.from(`blob\ndata ${blob.length}\n`), blob]),
      Buffer.from(commands),
      Buffer.from(
        `reset ${SCRATCH}\n${refs.map(({ name, mark }) => `reset ${name}\nfrom :${mark}\n`).join("")}\ndone\n`,
      ),
    ]);
    const isSmall = (keep.blobs?.length ?? 0) + commands.split("\n").length < FEW_LINES;
    const output = await this.git(
      [...EXACT_NAMES, ...(isSmall ? AS_LOOSE_OBJECTS : []), "fast-import", "--quiet", "--force", "--done"],
      { input },
    );
    return [...output.toString().matchAll(/^(\w{40})\n(?:040000 tree (\w{40}))?/gm)].map(([, commit = "", tree]) => {
      if (tree) this.#trees.set(commit, tree);
      return commit;
    });
  }

  async treeOf(commit: string): Promise<string> {
    const tree =
      this.#trees.get(commit) ?? (await this.git(["rev-parse", "--verify", `${commit}^{tree}`])).toString().trim();
    this.#trees.set(commit, tree);
    return tree;
  }

  async treeWithout(tree: string, paths: readonly RawPath[]): Promise<string> {
    if (!paths.length) return tree;
    const [commit = ""] = await this.commit([
      { message: "Without", tree, files: paths.map((path) => [path, undefined]) },
    ]);
    return this.treeOf(commit);
  }

  /** Unless `isDeep`, a folder is one entry. */
  async files(tree: string, isDeep = true): Promise<Map<RawPath, Entry>> {
    const lines = splitNul(await this.git(["ls-tree", ...(isDeep ? ["-r"] : []), "-z", tree]));
    return new Map(lines.map((line) => [line.slice(53), { mode: line.slice(0, 6), blob: line.slice(12, 52) }]));
  }

  async edits(from: string, to: string): Promise<Edit[]> {
    const [one, other] = [from, to].map((name) => this.#trees.get(name) ?? name);
    if (one === other) return [];
    // A checkpoint and then its landing ask the same question.
    if (this.#lastEdits?.between === `${one} ${other}`) return this.#lastEdits.edits;
    const fields = splitNul(await this.git(["diff-tree", "-r", "-z", "--no-renames", from, to]));
    const edits: Edit[] = [];
    for (let at = 0; at < fields.length; at += 2) edits.push(editIn(fields, at));
    this.#lastEdits = { between: `${one} ${other}`, edits };
    return edits;
  }

  /** How each commit differs from its first parent. */
  async editsOfEach(commits: readonly string[]): Promise<Map<string, Edit[]>> {
    const all = new Map<string, Edit[]>(commits.map((commit) => [commit, []]));
    if (!commits.length) return all;
    const ask = (args: string[], lines: readonly string[]): Promise<Buffer> =>
      this.git([...args, "--stdin"], { input: Buffer.from(`${lines.join("\n")}\n`) });
    const families = String(await ask(["rev-list", "--no-walk", "--parents"], commits));
    const pairs = families.match(/^\w+ \w+/gm) ?? [];
    const fields = splitNul(await ask(["diff-tree", "-r", "-z", "--no-renames"], pairs));
    let edits: Edit[] | undefined;
    for (let at = 0; at < fields.length; at++) {
      if (fields[at]?.startsWith(":")) edits?.push(editIn(fields, at++));
      else edits = all.get(fields[at] ?? "");
    }
    return all;
  }

  patch(from: string, to: string, binary: boolean): Promise<Buffer> {
    return this.git(["diff-tree", "-r", "-p", "-M", ...(binary ? ["--binary"] : []), from, to]);
  }

  #catFile(option: string, blobs: readonly string[]): Promise<Buffer> {
    return this.git(["cat-file", option], { input: Buffer.from(`${blobs.join("\n")}\n`) });
  }

  async #batchesOf(blobs: readonly string[]): Promise<string[][]> {
    const sizes = blobs.length > 1 ? String(await this.#catFile("--batch-check=%(objectsize)", blobs)).split("\n") : [];
    const batches: string[][] = [];
    let bytes = Infinity;
    for (const [index, blob] of blobs.entries()) {
      const size = Number(sizes[index]) || 0;
      if (bytes + size > BATCH_BYTES) {
        batches.push([]);
        bytes = 0;
      }
      batches.at(-1)?.push(blob);
      bytes += size;
    }
    return batches;
  }

  /** The bytes of each blob, in order, read a few megabytes at a time. */
  async *read(blobs: readonly string[]): AsyncGenerator<Buffer> {
    for (const some of await this.#batchesOf(blobs)) {
      const output = await this.#catFile("--batch", some);
      for (const [index, answer] of [...batchAnswers(output)].entries()) {
        if (!answer) throw new Error(`Object ${some[index]} is missing from ${this.folder}.`);
        yield answer.bytes;
      }
    }
  }
}
