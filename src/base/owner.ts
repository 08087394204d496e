import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { uptime } from "node:os";
import { attempt, codeOf } from "../text/plain.ts";
import { ifExists } from "./files.ts";
import { fields, number, optional, text } from "./shape.ts";

/** Identifies a process. The id alone is not enough, since the system gives it to another process later. */
export interface Owner {
  pid: number;
  /** On Linux, the boot and the tick at which it started. */
  birth?: string;
  /** Elsewhere, a time at which it was alive, to compare with the last boot. */
  seenAt: number;
}

export const isOwner = fields<Owner>({ pid: number, birth: optional(text), seenAt: number });

const BOOT_ID = "/proc/sys/kernel/random/boot_id";

function birthOf(pid: number): string | undefined {
  return attempt(() => {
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
  const found = birth && birthOf(pid);
  if (found) return found === birth;
  if (seenAt < Date.now() - uptime() * 1000 - 60_000) return false;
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
