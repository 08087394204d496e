import { readdirSync, readFileSync } from "node:fs";

const INTERVAL_MS = 20;

function residentKiB(pid: number): number {
  try {
    const own = Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
    const children = readdirSync(`/proc/${pid}/task`).flatMap((thread) => childrenOf(pid, thread));
    return children.reduce((sum, child) => sum + residentKiB(child), own);
  } catch {
    // It has just ended, or this system has no /proc.
    return 0;
  }
}

function childrenOf(pid: number, thread: string): number[] {
  return readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").split(" ").filter(Boolean).map(Number);
}

/** Samples a process and its descendants. The result stops that, and gives the peak in MiB if it could be read. */
export function watchMemory(pid: number): () => number | undefined {
  let peak = 0;
  const timer = setInterval(() => {
    peak = Math.max(peak, residentKiB(pid));
  }, INTERVAL_MS).unref();
  return () => {
    clearInterval(timer);
    return peak ? peak / 1024 : undefined;
  };
}
