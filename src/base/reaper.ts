// A lock is free as soon as its process has died. A program that the process started in a group of its own would go on
// writing behind the next holder's back, so one small shell per process ends those programs when its pipe closes.
import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";

/** On SIGTERM git removes its own locks. A stopped process acts on it only once it is continued. */
const SCRIPT = `
trap '' INT TERM HUP
while read -r line; do groups=$line; done
for group in $groups; do kill -TERM "-$group"; kill -CONT "-$group"; done
`;

const groups = new Set<number>();
let reaper: ChildProcess | undefined;

function startReaper(): ChildProcess {
  const shell = spawn("/bin/sh", ["-c", SCRIPT, "belay-reaper"], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const forget = (): void => {
    reaper = undefined;
  };
  shell.on("error", forget).on("exit", forget).unref();
  (shell.stdin as Socket | null)?.on("error", () => {}).unref();
  return shell;
}

function tellReaper(): void {
  reaper ??= startReaper();
  reaper.stdin?.write(`${[...groups].join(" ")}\n`);
}

/** Starts a detached child whose group ends if this process dies first. On Windows, Node's job object does that. */
export function endWithThisProcess<Child extends ChildProcess>(start: () => Child): Child {
  if (process.platform === "win32") return start();
  // First, so that the child is unwatched for no longer than one write takes.
  reaper ??= startReaper();
  const child = start();
  const { pid } = child;
  if (!pid) return child;
  groups.add(pid);
  tellReaper();
  return child.on("exit", () => {
    groups.delete(pid);
    tellReaper();
  });
}
