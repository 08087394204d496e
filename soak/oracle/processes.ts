// Judges the process table.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A watchdog needs a moment after its Pi is killed, and far longer on a busy machine. */
const PATIENCE_MS = 60_000;

/** All that a round starts has the round's home, even in the sandbox. */
export function processesOf(home: string): { pid: number; command: string }[] {
  return readdirSync("/proc").flatMap((pid) => {
    const read = (name: string): string[] => readFileSync(`/proc/${pid}/${name}`, "utf8").split("\0");
    try {
      const isOurs = /^\d+$/.test(pid) && read("environ").includes(`HOME=${home}`);
      return isOurs ? { pid: Number(pid), command: read("cmdline").join(" ") } : [];
    } catch {
      // It has ended, or is another user's.
      return [];
    }
  });
}

export async function judgeProcesses(home: string, which: RegExp): Promise<string[]> {
  for (const end = performance.now() + PATIENCE_MS; ; await sleep(100)) {
    const left = processesOf(home).filter(({ command }) => which.test(command));
    if (!left.length || performance.now() > end) return left.map(({ command }) => `process left: ${command}`);
  }
}
