import { existsSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { credentialsIn } from "../base/credentials.ts";
import { FILE_TIME_LAG_MS, statOf } from "./entry.ts";
import { askUsersGit, defaultGitFile } from "./git.ts";
import { parentsOf, type RawPath, splitNul } from "./paths.ts";
import { gitFoldersOf } from "./users-repository.ts";

/** What a snapshot leaves out beyond the tree's own .gitignore files. */
export interface Ignores {
  /** Options for `git ls-files`. */
  options: string[];
  /** Files that the user's repository tracks although a rule ignores them. */
  tracked: RawPath[];
  /** Paths that stay out even if a rule in the tree asks for them. */
  always?: { covers(path: RawPath): boolean };
}

const USUAL_EXCLUDE = ".git/info/exclude";
const NEVER_SOURCE = ["node_modules/", ".venv/", "__pycache__/"];

/** The rule that ignores just this path. */
export const patternOf = (path: string): string =>
  `/${path
    .replaceAll(sep, "/")
    .replace(/[\\*?[\] ]/g, "\\$&")
    .replace(/[\r\n]/g, "?")}`;

export const excludeOption = (path: string): string => `--exclude=${patternOf(path)}`;

/** Whether a file of rules outside the tree has changed since `time`, or the .gitignore in `folder`. */
export function changedSince({ options }: Ignores, time: number, folder?: string): boolean {
  const files = options.map((option) => option.replace("--exclude-from=", ""));
  return [...files, ...(folder ? [join(folder, ".gitignore")] : [])].some(
    (file) => (statOf(file)?.ctimeMs ?? 0) >= time - FILE_TIME_LAG_MS,
  );
}

/**
 * Git lists a folder that no rule ignores if all its files are ignored, and those files too. A new file there would
 * be source, so only its files count. The exception is a folder that ignores itself, as a virtual environment does.
 */
export function wholeIgnored(listed: readonly RawPath[]): RawPath[] {
  const paths = new Set(listed.map((path) => path.replace(/\/$/, "")));
  const above = new Set([...paths].flatMap(parentsOf));
  return [...paths].filter((path) => !above.has(path) || paths.has(`${path}/.gitignore`));
}

const rulesIn = (root: string, excludesFile: string, local: string): string[] =>
  [excludesFile || defaultGitFile("ignore"), local]
    .map((file) => resolve(root, file))
    .filter(existsSync)
    .map((file) => `--exclude-from=${file}`);

async function fromUsersRepository(root: string): Promise<Ignores> {
  const ask = (...args: string[]): Promise<Buffer> => askUsersGit(args, { cwd: root, alsoOk: 1 });
  const [global, local, tracked] = await Promise.all([
    ask("config", "--path", "core.excludesFile"),
    // A linked worktree or a submodule keeps it elsewhere.
    existsSync(join(root, USUAL_EXCLUDE)) ? USUAL_EXCLUDE : ask("rev-parse", "--git-path", "info/exclude"),
    ask("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"),
  ]);
  return { options: rulesIn(root, global.toString().trim(), local.toString().trim()), tracked: splitNul(tracked) };
}

/** The rules of a repository that git refuses, such as another user's. Its config is read as a file, and never obeyed. */
async function rulesOfRefused(root: string): Promise<string[]> {
  const { commonDir } = gitFoldersOf(root);
  const settingIn = (...source: string[]): Promise<string> =>
    askUsersGit(["config", ...source, "--includes", "--path", "core.excludesFile"], { cwd: root }).then(
      (output) => output.toString().trim(),
      () => "",
    );
  const [own, global] = await Promise.all([settingIn("--file", join(commonDir, "config")), settingIn()]);
  return rulesIn(root, own || global, join(commonDir, "info", "exclude"));
}

export async function readIgnores(root: string, agentDir: string): Promise<Ignores> {
  const plainFolder: Ignores = { options: NEVER_SOURCE.map((pattern) => `--exclude=${pattern}`), tracked: [] };
  const refused = async (): Promise<Ignores> => ({
    options: [...plainFolder.options, ...(await rulesOfRefused(root))],
    tracked: [],
  });
  const ignores = existsSync(join(root, ".git")) ? await fromUsersRepository(root).catch(refused) : plainFolder;
  return { ...ignores, options: [...ignores.options, ...credentialsIn(root, agentDir).map(excludeOption)] };
}
