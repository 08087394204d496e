import { type ChildProcess, spawn } from "node:child_process";
import { attempt } from "../text/plain.ts";

export const RUN_MARKER = "BELAY_RUN";

/**
 * Reads lists of process groups until its input closes, and then kills the last list. On Linux it also finds the
 * processes that left their group, by the run's marker in their environment, and repeats while any are left.
 */
const SCRIPT = `
trap '' INT TERM HUP
while read -r line; do groups=$line; done
for group in $groups; do kill -KILL "-$group"; done
for round in 1 2 3 4 5; do
  left=$(printf '%s\\n' /proc/[0-9]*/environ | xargs grep -lszxF "$1")
  [ -n "$left" ] || break
  for file in $left; do pid=\${file#/proc/}; kill -KILL "\${pid%/environ}"; done
done
`;

/** False if the process group has ended. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  return attempt(() => process.kill(-group, signal)) ?? false;
}

/** A small shell that ends a run's processes when its pipe closes: at the run's end, or when Pi dies in any way. */
export class Watchdog {
  readonly #shell: ChildProcess;
  readonly #exited: Promise<unknown>;
  #groups: number[] = [];

  constructor(run: string) {
    this.#shell = spawn("/bin/sh", ["-c", SCRIPT, "belay-watchdog", `${RUN_MARKER}=${run}`], {
      cwd: "/",
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.#shell.stdin?.on("error", () => {});
    this.#exited = new Promise((resolve) => this.#shell.on("exit", resolve).on("error", resolve));
  }

  /** Also forgets the groups that have ended, whose ids the system may give to someone else. */
  watch(...added: number[]): void {
    this.#groups = [...this.#groups.filter((group) => signalGroup(group, 0)), ...added];
    this.#shell.stdin?.write(`${this.#groups.join(" ")}\n`);
  }

  async endAll(): Promise<void> {
    this.watch();
    // Also from here, in case one of the child's commands has ended the watchdog.
    for (const group of this.#groups) signalGroup(group, "SIGKILL");
    this.#shell.stdin?.end();
    await this.#exited;
  }
}
