import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { uptime } from "node:os";
import { attempt, codeOf } from "../text/plain.ts";
import { ifExists } from "./files.ts";
import { fields, number, optional, text } from "./shape.ts";

/** Identifies a process. The id alone is not enough, since the system gives it to another process later. */
export interface Owner {
  pid: number;
  /** When it started: on Linux the boot and the tick, and on macOS the second. */
  birth?: string;
  /** A time at which it was alive, to compare with the last boot where no birth is known. */
  seenAt: number;
}

export const isOwner = fields<Owner>({ pid: number, birth: optional(text), seenAt: number });

const BOOT_ID = "/proc/sys/kernel/random/boot_id";

/** Whoever waits for a lock asks many times a second, and each start of `ps` holds this process up. */
const PS_EVERY_MS = 1000;
const lastFound = new Map<number, { birth: string | undefined; at: number }>();

function birthByPs(pid: number, expected: string | undefined): string | undefined {
  if (!exists(pid)) return "dead";
  const last = lastFound.get(pid);
  // Only a match is remembered: an old answer must never make a live owner seem dead.
  if (last && last.birth === expected && performance.now() - last.at < PS_EVERY_MS) return last.birth;
  const env = { LC_ALL: "C", TZ: "UTC0" };
  const line = execFileSync("/bin/ps", ["-o", "state=", "-o", "lstart=", "-p", `${pid}`], { env, stdio: "pipe" });
  const [state = "", ...start] = line.toString().trim().split(/\s+/);
  const birth = state.startsWith("Z") ? "dead" : start.join(" ");
  lastFound.set(pid, { birth, at: performance.now() });
  return birth;
}

function birthOf(pid: number, expected?: string): string | undefined {
  if (process.platform === "win32") return undefined;
  return attempt(() => {
    if (process.platform !== "linux") return birthByPs(pid, expected);
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    // A zombie still has its id, but will never release a lock.
    return fields[0] === "Z" ? "dead" : `${ifExists(() => readFileSync(BOOT_ID, "utf8").trim())}:${fields[19]}`;
  });
}

let self: Owner | undefined;

export function thisProcess(): Owner {
  self ??= { pid: process.pid, birth: birthOf(process.pid), seenAt: Date.now() };
  return self;
}

export function isAlive({ pid, birth, seenAt }: Owner): boolean {
  // A birth that cannot be read, for want of file descriptors say, is no proof of death.
  const found = birth && (pid === process.pid && self?.birth ? self.birth : birthOf(pid, birth));
  if (found) return found === birth;
  return seenAt >= Date.now() - uptime() * 1000 - 60_000 && exists(pid);
}

function exists(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return true;
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** Whether a process has been stopped, as by Ctrl-Z. */
export function isSuspended(pid: number): boolean {
  const state = (): string | undefined =>
    process.platform === "linux"
      ? readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)
      : execFileSync("ps", ["-o", "state=", "-p", `${pid}`], { encoding: "utf8", stdio: "pipe" });
  return process.platform !== "win32" && /^\s*t/i.test(attempt(state) ?? "");
}
