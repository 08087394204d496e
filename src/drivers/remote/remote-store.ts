import { Refusal } from "../../contract/refusal.ts";
import { usersGit } from "../../git/git.ts";
import type { Repository } from "../../git/repository.ts";
import { messageOf, oneLine } from "../../text/plain.ts";

const CHECK_MS = 8000;
const TRANSFER_MS = 30 * 60_000;

const PUSH = ["push", "--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
const FETCH = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"];

/** A run's transfer, and the messages that were sent after it. */
export type RefName = "run" | "messages";

/** The ref was not where the pusher had left it: someone else has the run now. */
export class Overtaken extends Error {}

function transport(url: string, cwd: string, args: string[], signal: AbortSignal, gitDir?: string): Promise<string> {
  const env = { GIT_TERMINAL_PROMPT: "0", GIT_DIR: gitDir };
  // A refused push exits with 1, and says why on standard output.
  const alsoOk = args[0] === "push" ? 1 : undefined;
  return usersGit(args, { cwd, env, signal, alsoOk }).then(String, (error: unknown) => {
    throw unusable(url, messageOf(error));
  });
}

function unusable(url: string, cause: string): Refusal {
  const way = /hash algorithm|mismatched algorithms/.test(cause)
    ? 'Set "remote.git" in belay.json to a repository made with "git init --bare --object-format=sha1".'
    : 'Check "remote.git" in belay.json, and that "git push" to it works without a prompt.';
  return new Refusal(`The git remote ${url} cannot be used: ${oneLine(cause, 300).replace(/\.$/, "")}. ${way}`);
}

export async function checkRemoteStore(url: string, cwd: string): Promise<void> {
  await transport(url, cwd, ["ls-remote", "--", url, "refs/belay/none"], AbortSignal.timeout(CHECK_MS));
}

/** One run's refs on the git remote. Each has a twin in `repo`, under `twins`, which keeps what was last seen. */
export function remoteStoreOf(repo: Repository, url: string, run: string, twins = `refs/belay/${run}`) {
  const nameOf = (ref: RefName): string => `refs/belay/${run}/${ref}`;

  const git = (...args: string[]) => transport(url, repo.folder, args, AbortSignal.timeout(TRANSFER_MS), repo.folder);

  /** The remote's line for the transfer's ref, which starts with its commit. Empty if there is no such ref. */
  const tip = (): Promise<string> => git("ls-remote", "--", url, nameOf("run"));

  /** Fails within seconds where a transfer might hang. */
  const check = (): Promise<void> => checkRemoteStore(url, repo.folder);

  async function push(refspecs: string[], expected?: string): Promise<void> {
    const lease = expected ? [`--force-with-lease=${nameOf("run")}:${expected}`] : ["--force"];
    const report = await git(...PUSH, ...lease, "--", url, ...refspecs);
    const refused = /^!\t\S+\t(.*)/m.exec(report)?.[1];
    if (!refused && /^Done/m.test(report)) return;
    // A race that is lost inside the server has no one wording, so the ref itself is asked.
    if (expected && !(await tip()).startsWith(expected))
      throw new Overtaken("Another worker, or the user, has the run now.");
    throw unusable(url, refused ?? "the push failed");
  }

  async function put(ref: RefName, commit: string): Promise<void> {
    await push([`${commit}:${nameOf(ref)}`]);
    await repo.git(["update-ref", `${twins}/${ref}`, commit]);
  }

  /** Moves the transfer on only if it is still at `expected`. That keeps a worker that comes back from overwriting it. */
  function advance(commit: string, expected: string): Promise<void> {
    return push([`${commit}:${nameOf("run")}`], expected);
  }

  /** The commit on the remote. If the ref has gone from there, the one last seen. */
  async function fetch(ref: RefName, signal = AbortSignal.timeout(TRANSFER_MS)): Promise<string | undefined> {
    const twin = `${twins}/${ref}`;
    // A pattern, since a plain name that matches nothing is an error.
    const args = [...FETCH, "--no-prune", "--", url, `+${nameOf(ref)}*:${twin}*`];
    await transport(url, repo.folder, args, signal, repo.folder);
    const found = await repo.git(["for-each-ref", "--format=%(objectname)", twin]);
    return found.toString().trim() || undefined;
  }

  /** Removes the run's refs from the remote, unless its transfer has moved on from `expected`. */
  async function clear(expected: string): Promise<void> {
    try {
      await push([`:${nameOf("run")}`, `:${nameOf("messages")}`], expected);
    } catch (error) {
      const isGone = error instanceof Overtaken && !(await tip());
      if (!isGone) throw error;
    }
  }

  /** Drops the twins. `last` stays, so that the next run's fetch can leave out the files that it shares. */
  async function forget(last?: string): Promise<void> {
    const lines = [`delete ${twins}/run`, `delete ${twins}/messages`];
    await repo.git(["update-ref", "--stdin"], { input: Buffer.from(`${lines.join("\n")}\n`) });
    if (last) await repo.git(["update-ref", "refs/belay/last", last]).catch(() => undefined);
  }

  return { repo, check, put, advance, fetch, clear, forget };
}

export type RemoteStore = ReturnType<typeof remoteStoreOf>;
