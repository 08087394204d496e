import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { namesIn } from "../base/files.ts";
import { expandHome, isInside, realTarget } from "../base/paths.ts";
import { readUntrusted } from "./entry.ts";
import { askUsersGit, defaultGitFile } from "./git.ts";
import { joinNul, splitNul } from "./paths.ts";

/** A ref. Its name and target have one character for each byte, as a `RawPath` has. */
interface Ref {
  name: string;
  id: string;
  /** What a symbolic ref such as origin/HEAD leads to. */
  target?: string;
}

/** What it takes to show the user's history from another git folder. Nothing in it can run a program or name a server. */
export interface UsersRepository {
  /** Holds the checkout's index. It differs from `commonDir` in a linked worktree. */
  gitDir: string;
  commonDir: string;
  objectFormat: string;
  /** The content of a HEAD file. */
  head: Buffer;
  refs: Ref[];
  /** See `tabledHeads`. */
  tabled: Record<string, string>;
  settings: Map<string, string>;
  /** The tracked files that one of the user's filters applies to, each ended by a NUL. */
  filtered(): Promise<Buffer>;
}

/** The settings that decide what counts as modified. */
const CARRIED =
  /^core\.(autocrlf|eol|filemode|ignorecase|symlinks|precomposeunicode|longpaths|attributesfile|sparsecheckout(cone)?)$/;
const SHOWN_REFS = ["refs/heads", "refs/remotes", "refs/replace", "refs/tags"];

type Ask = (...args: string[]) => Promise<Buffer>;

async function readConfig(ask: Ask): Promise<Map<string, string>> {
  const fields = (await ask("config", "--list", "--show-scope", "-z")).toString().split("\0");
  const config = new Map<string, string>();
  for (let at = 0; at + 1 < fields.length; at += 2) {
    const [key = "", ...lines] = (fields[at + 1] ?? "").split("\n");
    // The command line's settings are Belay's own. A key with no value is true.
    if (fields[at] !== "command") config.set(key, lines.length ? lines.join("\n") : "true");
  }
  return config;
}

async function readFiltered(ask: Ask, config: Map<string, string>): Promise<Buffer> {
  const drivers = [...config.keys()].flatMap(
    (key) => /^filter\.([\w-]+)\.(clean|smudge|process)$/.exec(key)?.[1] ?? [],
  );
  if (!drivers.length) return Buffer.alloc(0);
  const patterns = [...new Set(drivers)].map((driver) => `:(attr:filter=${driver})`);
  const entries = splitNul(await ask("ls-files", "-z", "--stage", "--", ...patterns));
  // A file in conflict has no entry at stage 0, which is the only one that can be marked.
  return joinNul(entries.flatMap((entry) => /^\d+ \w+ 0\t(.*)$/s.exec(entry)?.[1] ?? []));
}

async function readHead(ask: Ask, gitDir: string): Promise<Buffer> {
  const head = readFileSync(join(gitDir, "HEAD"));
  // With reftable, the file is only a placeholder.
  if (!head.includes("refs/heads/.invalid")) return head;
  return ask("symbolic-ref", "HEAD").then(
    (branch) => Buffer.concat([Buffer.from("ref: "), branch]),
    () => ask("rev-parse", "HEAD"),
  );
}

/** Whether the refs are in git's binary format, which only git can read. */
export const hasReftable = (commonDir: string): boolean => existsSync(join(commonDir, "reftable"));

/** The commit of a cherry-pick or a revert that is under way, by the name of the file that reftable does without. */
export async function tabledHeads(root: string, commonDir: string): Promise<Record<string, string>> {
  const heads: Record<string, string> = {};
  for (const name of hasReftable(commonDir) ? ["CHERRY_PICK_HEAD", "REVERT_HEAD"] : []) {
    const id = await askUsersGit(["rev-parse", "--verify", name], { cwd: root }).then(String, () => "");
    if (id) heads[name] = id;
  }
  return heads;
}

async function askGit(root: string): Promise<UsersRepository | undefined> {
  // Git must not settle for a repository further up.
  const env = { GIT_CEILING_DIRECTORIES: dirname(root) };
  const ask: Ask = (...args) => askUsersGit(args, { cwd: root, env });
  const [places, refs, config] = await Promise.all([
    ask("rev-parse", "--show-object-format", "--git-dir", "--git-common-dir"),
    ask("for-each-ref", "--format=%(objectname) %(refname) %(symref)", ...SHOWN_REFS),
    readConfig(ask),
  ]);
  const [objectFormat = "", ...folders] = places.toString().trimEnd().split("\n");
  const [gitDir, commonDir] = folders.map((folder) => realTarget(resolve(root, folder)));
  if (!gitDir || !commonDir) return undefined;
  const settings = new Map([...config].filter(([key]) => CARRIED.test(key)));
  const attributes = expandHome(settings.get("core.attributesfile") ?? "");
  settings.set("core.attributesfile", attributes ? resolve(root, attributes) : defaultGitFile("attributes"));
  const lines = refs.toString("latin1").split("\n").filter(Boolean);
  return {
    gitDir,
    commonDir,
    objectFormat,
    head: await readHead(ask, gitDir),
    refs: lines.map((line) => line.split(" ")).map(([id = "", name = "", target]) => ({ id, name, target })),
    tabled: await tabledHeads(root, commonDir),
    settings,
    filtered: () => readFiltered(ask, config),
  };
}

/** Undefined if the folder is not the top of a repository, or git cannot read it, as when it is another user's. */
export async function readUsersRepository(root: string): Promise<UsersRepository | undefined> {
  return existsSync(join(root, ".git")) ? askGit(root).catch(() => undefined) : undefined;
}

/** Where the checkout's git keeps its data. It starts no process, and works where git would refuse. */
export function gitFoldersOf(root: string): Pick<UsersRepository, "gitDir" | "commonDir"> {
  const dotGit = realTarget(join(root, ".git"));
  // A linked worktree's or a submodule's `.git` is a file that names a folder elsewhere.
  const gitDir = resolve(root, /^gitdir: (.+)/.exec(readUntrusted(dotGit) ?? "")?.[1] ?? dotGit);
  return { gitDir, commonDir: realTarget(resolve(gitDir, readUntrusted(join(gitDir, "commondir"))?.trim() ?? ".")) };
}

/** The git folder of each worktree of a repository, the main one first. */
export function worktreeGitDirs(commonDir: string): string[] {
  const linked = join(commonDir, "worktrees");
  return [commonDir, ...namesIn(linked).map((name) => join(linked, name))];
}

/** What holds the checkout's git config and logs. */
export function usersGitPaths(root: string): string[] {
  const { commonDir } = gitFoldersOf(root);
  // Some people keep their worktrees inside a bare repository.
  return isInside(commonDir, root) ? [join(commonDir, "config")] : [commonDir];
}
