import { spawn, spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { endWithThisProcess } from "../base/reaper.ts";
import { codeOf } from "../text/plain.ts";

export interface GitCall {
  cwd: string;
  env?: NodeJS.ProcessEnv;
  input?: Buffer;
  /** An exit code other than 0 that is an answer, not a failure. */
  alsoOk?: number;
  /** Ends git, and fails the call. */
  signal?: AbortSignal;
}

/** Every setting that could change a result or run a program. Git for Windows understands /dev/null too. */
const PINNED = [
  "core.hooksPath=/dev/null",
  "core.attributesFile=/dev/null",
  "core.fsmonitor=false",
  "core.untrackedCache=false",
  "core.autocrlf=false",
  "core.quotePath=false",
  "core.compression=1",
  "merge.directoryRenames=false",
  "gc.auto=0",
].flatMap((setting) => ["-c", setting]);

/** The variables that hold the user's configuration, and their way to a server. */
const USERS_OWN =
  /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|SSH(_\w+)?|ASKPASS|PROXY_COMMAND|(SSL|HTTP)_\w+)$/;

/** The environment without git's own variables, which would point a call at another repository or index. */
export function envWithoutGit(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_")));
}

function run(args: readonly string[], call: GitCall, env: NodeJS.ProcessEnv, pinned = PINNED): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    call.signal?.throwIfAborted();
    const isOwn = env === NO_GIT_CONFIG;
    const start = () =>
      spawn("git", [...pinned, ...args], {
        cwd: call.cwd,
        env: { ...envWithoutGit(), LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0", ...env, ...call.env },
        // In a group of its own, so that Ctrl-C in the terminal does not end a checkpoint.
        detached: process.platform !== "win32",
        windowsHide: true,
      });
    // The user's git is left to finish: it may be in the middle of a push.
    const child = isOwn ? endWithThisProcess(start) : start();
    const giveUp = (): void => {
      const fail = (): void => reject(new Error("git gave no answer in time"));
      // Belay's own git may be writing under a lock, which the caller must hold until it has ended.
      if (isOwn) child.on("exit", fail);
      else fail();
      // With its group, since the one that waits is a helper such as ssh. On SIGTERM git removes its locks.
      if (child.pid && process.platform !== "win32") process.kill(-child.pid, "SIGTERM");
      else child.kill();
    };
    call.signal?.addEventListener("abort", giveUp);
    child.on("exit", () => call.signal?.removeEventListener("abort", giveUp));
    const output: Buffer[] = [];
    const errors: Buffer[] = [];
    child.on("error", (error) => {
      const missing = `git could not be started in ${call.cwd}. Check that the folder exists and git 2.39 or later is on the PATH.`;
      reject(codeOf(error) === "ENOENT" ? new Error(missing) : error);
    });
    child.stdout.on("data", (chunk: Buffer) => output.push(chunk));
    child.stderr.on("data", (chunk: Buffer) => errors.push(chunk));
    child.on("close", (code, signal) => {
      if (code === 0 || code === call.alsoOk) return resolve(Buffer.concat(output));
      const command = args.find((arg) => /^[a-z-]+$/.test(arg) && !arg.startsWith("-"));
      reject(new Error(`git ${command} failed: ${Buffer.concat(errors).toString().trim() || signal || code}`));
    });
    // If git ends before it has read its input, its exit code says why.
    child.stdin.on("error", () => {}).end(call.input);
  });
}

/** The answers in the output of `git cat-file --batch`, in order. Undefined stands for an object that is missing. */
export function* batchAnswers(output: Buffer): Generator<{ type: string; bytes: Buffer } | undefined> {
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf("\n", at) + 1;
    const [, type, size] = /^[\da-f]+ (\w+) (\d+)\n/.exec(output.toString("latin1", at, start)) ?? [];
    at = type ? start + Number(size) + 1 : start || output.length;
    yield type ? { type, bytes: output.subarray(start, at - 1) } : undefined;
  }
}

/** Keeps git from reading the user's and the system's configuration. */
export const NO_GIT_CONFIG = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" };

/** Where git looks for the user's global rules if their configuration names no file. */
export const defaultGitFile = (name: "ignore" | "attributes"): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", name);

/** Git on Belay's own data, with none of the user's configuration. */
export function ownGit(args: readonly string[], call: GitCall): Promise<Buffer> {
  // Git reads ~/.config/git/ignore even with no configuration.
  return run(["-c", "core.excludesFile=/dev/null", ...args], call, NO_GIT_CONFIG);
}

const usersEnv = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => USERS_OWN.test(name)));

/** Git under the user's configuration, which has their way to a server. */
export function usersGit(args: readonly string[], call: GitCall): Promise<Buffer> {
  return run(args, call, usersEnv());
}

/** Git as the user's `git commit` has it, with their identity, attributes and line ends, but with no hooks. */
export function committingGit(args: readonly string[], call: GitCall): Promise<Buffer> {
  const isKept = (name: string): boolean => USERS_OWN.test(name) || /^GIT_(AUTHOR|COMMITTER)_/.test(name);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => isKept(name)));
  return run(args, call, env, ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
}

const NO_FETCH = { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };
const NO_TRACE = { GIT_TRACE2: "0", GIT_TRACE2_EVENT: "0", GIT_TRACE2_PERF: "0" };

/** A read-only question to the user's repository. It fetches nothing that a partial clone lacks, and keeps no trace. */
export function askUsersGit(args: readonly string[], call: GitCall): Promise<Buffer> {
  return usersGit(args, { ...call, env: { ...NO_FETCH, ...NO_TRACE, ...call.env } });
}

/** The same for a caller that cannot wait, as at a shutdown. Empty if git says no. */
export function askUsersGitNow(args: readonly string[], cwd: string): string {
  const env = { ...envWithoutGit(), ...usersEnv(), ...NO_FETCH, ...NO_TRACE };
  const { status, stdout } = spawnSync("git", [...PINNED, ...args], { cwd, env, encoding: "utf8", windowsHide: true });
  return status === 0 ? stdout.trim() : "";
}
