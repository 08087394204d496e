// Runs the calls of `belay_git`. Git never sees the user's git folder or a child's: it gets a generated one, so no
// alias, filter, diff driver, hook or remote exists for it, and what it refreshes there is Belay's own.

import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { makePrivateFolder, namesIn } from "../../../base/files.ts";
import type { Isolation } from "../../../drivers/child.ts";
import { statOf } from "../../../git/entry.ts";
import { envWithoutGit, NO_GIT_CONFIG } from "../../../git/git.ts";
import { borrowObjects, writeGitFolder } from "../../../git/git-folder.ts";
import { onDisk, parentsOf, type RawPath, splitNul, toRaw, toText } from "../../../git/paths.ts";
import { Store } from "../../../store/store.ts";
import { codeOf, listed, quoted } from "../../../text/plain.ts";
import { Project } from "../../../work/project.ts";
import { type Folders, type ReadingCall, readArguments, wordsOf } from "./arguments.ts";

const TIME_LIMIT_MS = 120_000;
/** Well over what a model is shown. Git is ended there, so a whole history costs no more than its start. */
const MAX_OUTPUT_BYTES = 1024 ** 2;
/** The arguments that would run them are refused already. */
const NO_SIGNERS = ["gpg", "gpg.x509", "gpg.ssh"].flatMap((kind) => ["-c", `${kind}.program=/dev/null`]);
/** A git that lacks a listed option must not take it for the start of another. */
const PLAIN = { LANGUAGE: "en", GIT_TEST_DISALLOW_ABBREVIATED_OPTIONS: "1" };

export interface ReaderPlace extends Folders {
  agentDir: string;
  /** Where the generated git folders go. No command may be able to write there. */
  folder: string;
  /** Set for a workspace. */
  start?: Isolation["gitStart"];
}

export interface GitAnswer {
  output: string;
  /** What git said beside its output, and what a reader of it must know. */
  remarks: string[];
}

interface Exit {
  code: number;
  stdout: Buffer;
  stderr: string;
}

type Git = (args: readonly string[], more?: { input?: string; maxBuffer?: number }) => Promise<Exit>;

function gitIn(gitFolder: string, { root, cwd }: Folders, signal?: AbortSignal): Git {
  const env = { ...envWithoutGit(), ...NO_GIT_CONFIG, ...PLAIN, GIT_DIR: gitFolder, GIT_WORK_TREE: root };
  const settings = [...NO_SIGNERS, "-c", "core.quotePath=false", "-c", "advice.statusHints=false"];
  return (args, { input, maxBuffer = Infinity } = {}) =>
    new Promise((done, fail) => {
      const limits = { signal, maxBuffer, timeout: TIME_LIMIT_MS };
      const options = { cwd, env, ...limits, encoding: "buffer", windowsHide: true } as const;
      const child = execFile("git", ["--no-pager", ...settings, ...args], options, (error, stdout, stderr) => {
        const code = !error || codeOf(error) === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER" ? 0 : error.code;
        if (typeof code === "number") done({ code, stdout, stderr: stderr.toString().trim() });
        else if (error?.killed) fail(new Error("git was ended after two minutes. Name fewer commits or paths."));
        else fail(error);
      });
      child.stdin?.on("error", () => {}).end(input);
    });
}

async function outputOf(running: Promise<Exit>): Promise<Buffer> {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new Error(stderr || `git exited with code ${code}.`);
  return stdout;
}

/** Given one blob and a path, `git diff` reads the file at that path, whatever it is. */
async function refuseBlobAgainstFile(git: Git, { operands }: ReadingCall): Promise<void> {
  if (!operands.length) return;
  const ids = (await outputOf(git(["rev-parse", "--revs-only", ...operands]))).toString().match(/[0-9a-f]{40,}/g) ?? [];
  const input = ids.map((id) => `${id}^{}\n`).join("");
  const types = (await outputOf(git(["cat-file", "--batch-check=%(objecttype)"], { input }))).toString().split("\n");
  if (types.filter((type) => type === "blob").length === 1)
    throw new Error('A stored file cannot be compared with one on disk. Use ["diff", "COMMIT", "--", "PATH"].');
}

/** `git grep` and `git blame` follow a link that has taken the place of a tracked folder. */
function refuseLinkedFolders(root: string, files: readonly RawPath[]): void {
  const link = [...new Set(files.flatMap(parentsOf))].find((folder) => statOf(onDisk(root, folder))?.isSymbolicLink());
  if (link === undefined) return;
  const way = 'Use ["grep", "--cached", …] or ["log", "-p", …] for the stored files.';
  throw new Error(`${quoted(toText(link))} is a link, which may lead outside the project. ${way}`);
}

/** `git blame` reads any file that HEAD has, even one that has left the index and is ignored by now. */
async function refuseUnsafeBlame(
  git: Git,
  { operands, paths = [] }: ReadingCall,
  { root, cwd }: Folders,
): Promise<void> {
  const files = [...operands, ...paths].filter((word) => statOf(resolve(cwd, word))?.isDirectory() === false);
  if (!files.length) return;
  const inProject = files.map((file) => toRaw(relative(root, resolve(cwd, file))));
  refuseLinkedFolders(root, inProject);
  const options = ["-z", "--others", "--ignored", "--exclude-standard"];
  const [ignored] = splitNul(await outputOf(git(["--literal-pathspecs", "ls-files", ...options, "--", ...files])));
  if (ignored)
    throw new Error(`${quoted(toText(ignored))} is ignored. Use ["log", "-p", "--", "PATH"] for its history.`);
}

/** A diff of the files on disk leaves out the new ones, which are often the heart of a change. */
async function untrackedRemark(git: Git, { options, operands, paths = [] }: ReadingCall): Promise<string[]> {
  if (options.includes("--cached") || options.includes("--staged")) return [];
  const classify = async (which: string): Promise<string[]> =>
    operands.length ? (await git(["rev-parse", which, ...operands])).stdout.toString().split("\n").filter(Boolean) : [];
  const [revisions, others] = await Promise.all([classify("--revs-only"), classify("--no-revs")]);
  if (revisions.length > 1) return [];
  const within = [...others, ...paths];
  const list = ["ls-files", "-z", "--others", "--exclude-standard", "--full-name"];
  const files = splitNul((await git([...list, "--", ...(within.length ? within : [":/"])])).stdout).map(toText);
  return files.length ? [`Untracked files are in no diff. Read them too: ${listed(files, 50)}`] : [];
}

export class GitReader {
  readonly #place: ReaderPlace;
  #kept?: { base: string; folder: Promise<string> };

  constructor(place: ReaderPlace) {
    this.#place = place;
  }

  async #write(folder: string): Promise<void> {
    const { checkout, agentDir } = this.#place;
    const start = this.#place.start?.();
    const project = new Project(new Store(agentDir), checkout);
    const users = await writeGitFolder(folder, project, start?.base, start?.withHistory);
    if (users) borrowObjects(folder, join(users.commonDir, "objects"));
    else if (!start)
      throw new Error(`${checkout} is not a git repository that git can read. Use the read, grep and find tools.`);
  }

  async #withNewFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
    makePrivateFolder(this.#place.folder);
    const folder = mkdtempSync(join(this.#place.folder, "draft-"));
    try {
      await this.#write(folder);
      return await use(folder);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  async #keep(base: string): Promise<string> {
    const { folder } = this.#place;
    const kept = join(folder, base);
    if (existsSync(kept)) return kept;
    for (const name of namesIn(folder)) rmSync(join(folder, name), { recursive: true, force: true });
    await this.#withNewFolder(async (draft) => renameSync(draft, kept));
    return kept;
  }

  /**
   * For a workspace, takes the user's refs and index once for each base, and gives the folder that holds them.
   * Against a later commit of the user's, the child would seem to have taken that commit back.
   */
  async pin(): Promise<string | undefined> {
    const base = this.#place.start?.().base;
    if (base === undefined) return undefined;
    if (this.#kept?.base !== base) this.#kept = { base, folder: this.#keep(base) };
    return this.#kept.folder.catch((error: unknown) => {
      this.#kept = undefined;
      throw error;
    });
  }

  /** Throws if the call is refused, or git fails. */
  async run(args: readonly string[], signal?: AbortSignal): Promise<GitAnswer> {
    const call = readArguments(args, this.#place);
    const answer = (folder: string): Promise<GitAnswer> => this.#answer(gitIn(folder, this.#place, signal), call);
    const pinned = await this.pin();
    return pinned ? answer(pinned) : this.#withNewFolder(answer);
  }

  async #answer(git: Git, call: ReadingCall): Promise<GitAnswer> {
    const { command, options } = call;
    const { root, cwd } = this.#place;
    refuseLinkedFolders(root, [toRaw(relative(root, join(cwd, "file")))]);
    if (command === "diff") await refuseBlobAgainstFile(git, call);
    if (command === "blame") await refuseUnsafeBlame(git, call, this.#place);
    if (command === "grep" && !options.includes("--cached"))
      refuseLinkedFolders(root, splitNul(await outputOf(git(["ls-files", "-z", "--full-name", ":/"]))));
    const [{ code, stdout, stderr }, untracked] = await Promise.all([
      git(wordsOf(call), { maxBuffer: MAX_OUTPUT_BYTES }),
      command === "diff" ? untrackedRemark(git, call) : [],
    ]);
    // With nothing on stderr, a code is an answer: no match, a difference, or a fault that --check found.
    if (code !== 0 && stderr) throw new Error(stderr);
    const remarks = [stderr, code ? `git exited with code ${code}.` : "", ...untracked];
    return { output: stdout.toString(), remarks: remarks.filter(Boolean) };
  }
}
