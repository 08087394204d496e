// The plumbing that `commit` needs of the user's repository. Nothing else in Belay writes there.

import { type Entry, SYMLINK } from "../../git/entry.ts";
import { committingGit, type GitCall } from "../../git/git.ts";
import { joinNul, type RawPath, splitNul, toText } from "../../git/paths.ts";

/** A file with no entry is removed. */
export type Files = Map<RawPath, Entry | undefined>;

/** A split index would leave its shared part in the user's git folder. */
const WHOLE_INDEX = ["-c", "core.splitIndex=false", "-c", "index.sparse=false"];

/** Texts have one character for each byte. */
export class UsersGit {
  readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  run(args: readonly string[], call: Partial<GitCall> = {}): Promise<Buffer> {
    return committingGit(args, { cwd: this.root, ...call });
  }

  async line(args: readonly string[], call?: Partial<GitCall>): Promise<string> {
    return (await this.run(args, call)).toString().trim();
  }

  /** Undefined if git says no. */
  ask(...args: string[]): Promise<string | undefined> {
    return this.line(args).catch(() => undefined);
  }

  async isSet(setting: string, byDefault = false): Promise<boolean> {
    return (await this.line(["config", "--type=bool", `--default=${byDefault}`, "--get", setting])) === "true";
  }

  async files(commit: string | undefined): Promise<Map<RawPath, Entry>> {
    const lines = commit ? splitNul(await this.run(["ls-tree", "-r", "-z", commit])) : [];
    return new Map(
      lines.map((line) => {
        const [, mode = "", blob = "", path = ""] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(line) ?? [];
        return [path, { mode, blob }];
      }),
    );
  }

  async read(blob: string): Promise<string> {
    return (await this.run(["cat-file", "blob", blob])).toString("latin1");
  }

  /** With `path`, the text goes through that file's filters and line-end conversion. */
  store(text: string, path?: RawPath): Promise<string> {
    const how = path ? `--path=${toText(path)}` : "--no-filters";
    return this.line(["hash-object", "-w", "--stdin", how], { input: Buffer.from(text, "latin1") });
  }

  /** What `git add` would store of a file, where the branch has `committed`. */
  async cleaned(path: RawPath, mode: string, text: string, committed = ""): Promise<string> {
    if (mode === SYMLINK) return text;
    const clean = await this.read(await this.store(text, path));
    // Git leaves the line ends of a file that was committed with CRLF, and `hash-object` does not know that it was.
    return committed.includes("\r\n") && clean === text.replaceAll("\r\n", "\n") ? text : clean;
  }

  async setInIndex(files: Files, index?: string): Promise<void> {
    const none = "0".repeat((await this.line(["rev-parse", "--show-object-format"])) === "sha1" ? 40 : 64);
    // Removals go first, so that a file can take a folder's place.
    const lines = [...files].map(([path, entry]) => `${entry?.mode ?? 0} ${entry?.blob ?? none}\t${path}`).sort();
    await this.run([...(index ? WHOLE_INDEX : []), "update-index", "-z", "--index-info"], {
      input: joinNul(lines),
      env: index ? { GIT_INDEX_FILE: index } : {},
    });
  }

  /** A commit of `parent` with `files` laid over it, on no branch. `index` is a file that it may use. */
  async commit(parent: string | undefined, files: Files, message: string, index: string, signal: AbortSignal) {
    const env = { GIT_INDEX_FILE: index };
    await this.run([...WHOLE_INDEX, "read-tree", parent ?? "--empty"], { env });
    await this.setInIndex(files, index);
    const tree = await this.line([...WHOLE_INDEX, "write-tree"], { env });
    // Unlike `git commit`, this does not read the setting.
    const sign = (await this.isSet("commit.gpgSign")) ? ["-S"] : [];
    const input = Buffer.from(`${message}\n`);
    return this.line(["commit-tree", ...sign, ...(parent ? ["-p", parent] : []), tree], { input, signal });
  }
}
