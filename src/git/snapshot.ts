import { constants, rmSync, type Stats } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { canAccess } from "../base/files.ts";
import { fields, text } from "../base/shape.ts";
import { type Kind, readCache, writeStored } from "../base/stored.ts";
import { counted, listed } from "../text/plain.ts";
import { onlyModeIn } from "./disk/modes.ts";
import { ignoresCase, spellerOf } from "./disk/spelling.ts";
import { EXECUTABLE, entryOf, isBehindLink, modeOf, REGULAR, readUntrusted, statOf } from "./entry.ts";
import type { Ignores } from "./ignores.ts";
import { isGitData, joinNul, onDisk, parentsOf, type RawPath, splitNul, toText } from "./paths.ts";
import type { Permissions } from "./permissions.ts";
import type { Repository } from "./repository.ts";

const MAX_FILE_BYTES = 100 * 1024 ** 2;
const MAX_NEW_BYTES = 4 * 1024 ** 3;
const MAX_NEW_FILES = 500_000;
/** Many new files go into packs, not into a file each. Git's cost for one pack grows with the square of its size. */
const PACK = { from: 500, most: 10_000 };

/** How the ignore rules outside the tree stood when the index last let go of ignored files. */
const RULES: Kind<{ stamp: string }> = { name: "mark of ignore rules", format: 1, shape: fields({ stamp: text }) };

/** Changes whenever the file does. */
export function stampOf(file: string | Buffer): string {
  const stats = statOf(file);
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";
}

class TooLarge extends Error {}

/** How a folder differs from its index. */
interface Scan {
  modified: RawPath[];
  gone: RawPath[];
  /** What the index lacks and no rule ignores. A nested repository is one entry, and ends in a slash. */
  untracked: RawPath[];
}

export interface Snapshot {
  tree: string;
  /** Files that are too large, cannot be read, or have a name that git refuses. */
  skipped: RawPath[];
}

export const skippedNote = (skipped: readonly RawPath[]): string =>
  `Left out of checkpoints and workspaces, being unreadable, over 100 MB or named as git forbids: ${listed(skipped.map(toText), 5)}.`;

/** Takes snapshots of a folder through a private index, so that each reads only what has changed since the last. */
export class Snapshots {
  readonly #repo: Repository;
  readonly #root: string;
  readonly #index: string;
  readonly #rulesFile: string;
  readonly #permissions: Permissions;
  readonly #checkout?: string;
  /** The linked worktrees that the last snapshot left out. They count as ignored. */
  #worktrees: RawPath[] = [];
  #last?: { index: string; tree: string };

  /** `checkout` is given for a workspace, whose commands may see it at that path too. */
  constructor(repo: Repository, root: string, index: string, permissions: Permissions, checkout?: string) {
    this.#checkout = checkout;
    this.#repo = repo;
    this.#root = root;
    this.#index = index;
    this.#rulesFile = `${index}-rules.json`;
    this.#permissions = permissions;
  }

  #git(args: readonly string[], input?: readonly string[]): Promise<Buffer> {
    const env = { GIT_WORK_TREE: this.#root, GIT_INDEX_FILE: this.#index };
    // The repository's own settings are those of its disk, and the folder may lie on another.
    const trustsModes = !this.#checkout || !onlyModeIn(dirname(this.#root), this.#repo.folder);
    const disk = ["-c", `core.ignoreCase=${ignoresCase(this.#root)}`, "-c", `core.fileMode=${trustsModes}`];
    return this.#repo.git([...disk, ...args], { cwd: this.#root, env, input: input && joinNul(input) });
  }

  async #list(...options: string[]): Promise<RawPath[]> {
    return splitNul(await this.#git(["ls-files", "-z", ...options]));
  }

  /** The files of the last snapshot. */
  paths(): Promise<RawPath[]> {
    return this.#list();
  }

  /** Those of them that a rule ignores. */
  ignoredPaths({ options }: Ignores): Promise<RawPath[]> {
    return this.#list("--cached", "--ignored", "--exclude-standard", ...options);
  }

  /** What the last snapshot left out as ignored. A folder stands for all that is in it, and ends in a slash. */
  async ignored({ options }: Ignores): Promise<RawPath[]> {
    const ignored = await this.#list("--others", "--ignored", "--directory", "--exclude-standard", ...options);
    return [...ignored.filter((path) => !this.#isInWorktree(path)), ...this.#worktrees.map((folder) => `${folder}/`)];
  }

  /** The files that match the patterns in `file`, whether the last snapshot holds them or not. */
  matching(file: string): Promise<RawPath[]> {
    return this.#list("--cached", "--others", "--ignored", `--exclude-from=${file}`);
  }

  /** Makes the folder's files those of `tree`. Files that the last snapshot does not hold stay. */
  async checkOut(tree: string): Promise<void> {
    await this.#git(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree]);
  }

  /** The same for a folder that is known to match the last snapshot, without a look at every file. */
  async moveTo(tree: string): Promise<void> {
    await this.#git(["-c", "checkout.workers=0", "read-tree", "-m", "-u", tree]);
  }

  /** Whether a file of the last snapshot has changed, and all that it does not hold. A folder stands for its contents. */
  async differences(): Promise<{ isChanged: boolean; others: RawPath[] }> {
    const [changed, others] = await Promise.all([
      this.#git(["diff-files", "-z", "--name-only"]),
      this.#list("--others", "--directory"),
    ]);
    return { isChanged: changed.length > 0, others: others.map((path) => path.replace(/\/$/, "")) };
  }

  /** Changes whenever a snapshot may have let go of ignored files. */
  lastPurge(): string {
    return stampOf(this.#rulesFile);
  }

  /**
   * `include` names files to take even if they are ignored. With `keep`, it lets go of all other files that earlier
   * snapshots held and a rule now ignores. One caller at a time.
   */
  async take(ignores: Ignores, include: readonly RawPath[], keep?: readonly RawPath[]): Promise<Snapshot> {
    for (let attempt = 1; ; attempt++) {
      try {
        const skipped = await this.#refresh(ignores, include, keep, attempt === 1);
        return { tree: await this.writeTree(), skipped };
      } catch (error) {
        if (attempt === 4 || error instanceof TooLarge) throw error;
        // A file changed while git read it, or a crash left the index locked or torn. The index is only a cache.
        rmSync(`${this.#index}.lock`, { force: true });
        if (attempt === 3) rmSync(this.#index, { force: true });
      }
    }
  }

  async #scan(ignores: Ignores): Promise<Scan> {
    const [stale, others] = await Promise.all([
      this.#git(["diff-files", "-z", "--name-status"]).then(splitNul),
      this.#list("--others", "--exclude-standard", ...ignores.options),
    ]);
    const isDeletion = (at: number): boolean => stale[at - 1] === "D";
    return {
      modified: stale.filter((_, at) => at % 2 && !isDeletion(at)),
      gone: stale.filter((_, at) => at % 2 && isDeletion(at)),
      untracked: this.#withoutWorktrees(others).filter((path) => !ignores.always?.covers(path)),
    };
  }

  async #refresh(
    ignores: Ignores,
    include: readonly RawPath[],
    keep: readonly RawPath[] | undefined,
    isFirstTry: boolean,
  ): Promise<RawPath[]> {
    const forced = new Set((await this.#respell(include)).filter((path) => !isBehindLink(this.#root, path)));
    // In a workspace, the files that are named are usually all that has changed. So they are stored during the scan,
    // and what the scan says of them is ignored: it may have read the index before that or after.
    const early = this.#checkout && !keep && isFirstTry ? forced : new Set<RawPath>();
    const [scanning, storing] = [this.#scan(ignores), this.#store(early)];
    // A retry removes the index's lock, so git must have ended.
    await Promise.allSettled([scanning, storing]);
    const skipped = await storing;
    const { modified, gone, untracked } = await this.#enterNested(ignores, await scanning);
    const found = [...modified, ...untracked.filter((path) => !path.endsWith("/"))];
    if (found.some((path) => /(^|\/)\.gitignore$/.test(path))) rmSync(this.#rulesFile, { force: true });
    const changed = new Set([...found, ...forced]).difference(early);
    for (const path of keep ? await this.#purge(ignores, [...keep, ...forced]) : []) changed.delete(path);
    return [...skipped, ...(await this.#update(changed, [...new Set(gone).difference(early)], forced))];
  }

  /** Takes these files in, and has git make the tree for `writeTree` to find. Gives those that it had to skip. */
  async #store(forced: Set<RawPath>): Promise<RawPath[]> {
    if (!forced.size) return [];
    const skipped = await this.#update(forced, [], forced);
    await this.writeTree();
    return skipped;
  }

  /** Scans again until the files of every nested repository are listed. */
  async #enterNested(ignores: Ignores, first: Scan): Promise<Scan> {
    const opened = new Set<RawPath>();
    for (let scan = first; ; scan = await this.#scan(ignores)) {
      const nested = scan.untracked.filter((path) => path.endsWith("/") && !opened.has(path));
      if (!nested.length) return scan;
      // Git enters a nested repository only if the index has a file in it. The next scan finds this one gone.
      const { blob } = entryOf(REGULAR, Buffer.alloc(0));
      const entries = nested.map((folder) => `${REGULAR} ${blob}\t${folder}.belay-nested`);
      await this.#git(["update-index", "-z", "--index-info"], entries);
      for (const folder of nested) opened.add(folder);
    }
  }

  /** Lets go of the names whose case has changed, which git would take for unchanged. Gives `paths` as they are now. */
  async #respell(paths: readonly RawPath[]): Promise<readonly RawPath[]> {
    if (!ignoresCase(this.#root)) return paths;
    const spell = spellerOf(this.#root, true);
    const renamed = (await this.paths()).filter((path) => spell(path) !== path);
    if (renamed.length) await this.#git(["update-index", "-z", "--force-remove", "--stdin"], renamed);
    return paths.map(spell);
  }

  /** Takes ignored files out of the index, and names them. It looks only if the rules have changed since it last did. */
  async #purge(ignores: Ignores, keep: readonly RawPath[]): Promise<RawPath[]> {
    const stamp = ignores.options.map((option) => `${option} ${stampOf(option.replace("--exclude-from=", ""))}`).join();
    if (readCache(RULES, this.#rulesFile)?.stamp === stamp) return [];
    const ignored = new Set(statOf(this.#index) ? await this.ignoredPaths(ignores) : []);
    const unwanted = [...ignored.difference(new Set([...keep, ...ignores.tracked]))];
    if (unwanted.length) await this.#git(["update-index", "-z", "--force-remove", "--stdin"], unwanted);
    writeStored(RULES, this.#rulesFile, { stamp });
    return unwanted;
  }

  /** A worktree that a child added to its view's repository is a second copy of the project, and no part of the work. */
  #withoutWorktrees(paths: RawPath[]): RawPath[] {
    if (!this.#checkout) return paths;
    const lists = [this.#root, this.#checkout].map((root) => join(root, ".git", "worktrees"));
    // Git cannot be asked: the link may name the checkout's path, or a repository that is put away.
    const isWorktree = (folder: RawPath): boolean => {
      const file = onDisk(this.#root, `${folder}/.git`);
      const link = statOf(file)?.isFile() && /^gitdir: (.+)/.exec(readUntrusted(file) ?? "")?.[1];
      return !!link && lists.includes(dirname(resolve(this.#root, toText(folder), link)));
    };
    this.#worktrees = [...new Set(paths.flatMap(parentsOf))].filter(isWorktree);
    return paths.filter((path) => !this.#isInWorktree(path));
  }

  #isInWorktree(path: RawPath): boolean {
    return this.#worktrees.some((folder) => path.startsWith(`${folder}/`));
  }

  async #update(changed: Set<RawPath>, gone: RawPath[], forced: Set<RawPath>): Promise<RawPath[]> {
    if (changed.size > MAX_NEW_FILES) throw this.#tooLarge(counted(MAX_NEW_FILES, "file"));
    const added = new Map<RawPath, Stats>();
    const skipped: RawPath[] = [];
    let bytes = 0;
    for (const path of changed) {
      const file = onDisk(this.#root, path);
      const stats = statOf(file);
      if (!stats || !modeOf(stats)) gone.push(path);
      else if (isGitData(path) || (stats.isSymbolicLink() && /(^|\/)\.gitmodules$/i.test(path))) skipped.push(path);
      else if (stats.isFile() && (stats.size > MAX_FILE_BYTES || !canAccess(file, constants.R_OK)) && !forced.has(path))
        skipped.push(path);
      else {
        added.set(path, stats);
        bytes += stats.size;
      }
    }
    if (bytes > MAX_NEW_BYTES) throw this.#tooLarge("4 GB");

    if (gone.length) await this.#git(["update-index", "-z", "--force-remove", "--stdin"], gone);
    const paths = [...added.keys()];
    const pack = paths.length >= PACK.from ? ["-c", "core.bigFileThreshold=1"] : [];
    for (let from = 0; from < paths.length; from += PACK.most) {
      const args = [...pack, "update-index", "-z", "--add", "--remove", "--replace", "--stdin"];
      await this.#git(args, paths.slice(from, from + PACK.most));
    }
    const onlyMode = this.#checkout && onlyModeIn(this.#checkout, this.#repo.folder);
    const files = onlyMode ? paths.filter((path) => added.get(path)?.isFile()) : [];
    if (files.length)
      await this.#git(["update-index", "-z", `--chmod=${onlyMode === EXECUTABLE ? "+" : "-"}x`, "--stdin"], files);
    if (added.size) this.#permissions.remember(added);
    return skipped;
  }

  #tooLarge(limit: string): TooLarge {
    const way = 'Add what is not source to .gitignore, or start in a smaller folder with "cwd".';
    return new TooLarge(`${this.#root} holds more than ${limit} to checkpoint. ${way}`);
  }

  /** The tree of the last snapshot. */
  async writeTree(): Promise<string> {
    const version = (): string => stampOf(this.#index);
    if (this.#last?.index !== version()) {
      const tree = (await this.#git(["write-tree"])).toString().trim();
      this.#last = { index: version(), tree };
    }
    return this.#last.tree;
  }
}
