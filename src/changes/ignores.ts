import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, resolve, sep } from "node:path";
import { isInside, realTarget } from "../store/paths.ts";
import { askUsersGit } from "./git.ts";
import { type RawPath, splitNul } from "./paths.ts";

/** What a snapshot leaves out beyond the tree's own .gitignore files. */
export interface Ignores {
  /** Options for `git ls-files`. */
  options: string[];
  /** Files that the user's repository tracks although a rule ignores them. */
  tracked: RawPath[];
}

const USUAL_EXCLUDE = ".git/info/exclude";
const NEVER_SOURCE = ["node_modules/", ".venv/", "__pycache__/"];

export function excludeOption(path: string): string {
  return `--exclude=/${path.replaceAll(sep, "/").replace(/[\\*?[\] ]/g, "\\$&")}`;
}

async function fromUsersRepository(root: string): Promise<Ignores> {
  const ask = (...args: string[]): Promise<Buffer> => askUsersGit(args, { cwd: root, alsoOk: 1 });
  const [global, local, tracked] = await Promise.all([
    ask("config", "--path", "core.excludesFile"),
    // A linked worktree or a submodule keeps it elsewhere.
    existsSync(join(root, USUAL_EXCLUDE)) ? USUAL_EXCLUDE : ask("rev-parse", "--git-path", "info/exclude"),
    ask("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"),
  ]);
  const standard = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
  const files = [global.toString().trim() || standard, local.toString().trim()].map((file) => resolve(root, file));
  return { options: files.filter(existsSync).map((file) => `--exclude-from=${file}`), tracked: splitNul(tracked) };
}

export async function readIgnores(root: string, agentDir: string): Promise<Ignores> {
  const plainFolder: Ignores = { options: NEVER_SOURCE.map((pattern) => `--exclude=${pattern}`), tracked: [] };
  // A repository that git cannot read, such as another user's, still has its .gitignore files.
  const ignores = existsSync(join(root, ".git"))
    ? await fromUsersRepository(root).catch(() => plainFolder)
    : plainFolder;
  // Pi's folder holds its credentials, and Belay's own state.
  const own = realTarget(agentDir);
  const secret =
    own === root ? ["auth.json", "models.json", "belay"] : isInside(root, own) ? [relative(root, own)] : [];
  return { ...ignores, options: [...ignores.options, ...secret.map(excludeOption)] };
}
