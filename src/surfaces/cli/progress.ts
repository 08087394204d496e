import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { namesIn } from "../../base/files.ts";
import { isActive } from "../../contract/run.ts";
import { claimsFolder } from "../../store/layout.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { attempt, counted, oneLine } from "../../text/plain.ts";
import { isScreen } from "./output.ts";

const POLL_MS = 250;
const ERASE = "\r\x1b[K";

function activeIn(store: Store, processes: readonly ChildProcess[]): RunRecord[] {
  const isOurs = (id: string): boolean => {
    const owner = store.ownerOf(id);
    return owner.state === "alive" && processes.some(({ pid }) => pid === owner.pid);
  };
  return store.readAll(namesIn(claimsFolder(store.folder)).filter(isOurs)).filter(isActive);
}

function describe(store: Store, [run]: readonly RunRecord[]): string {
  if (!run) return "waiting for Pi";
  const { id, status, usage, waitsFor } = run;
  if (waitsFor) return `${id}  waiting for ${waitsFor}`;
  const calls = store.journal(id).calls();
  const running = calls.findLast(({ result }) => !result)?.summary;
  return [id, counted(usage.turns, "turn"), counted(usage.tokens, "token"), running ?? status].join("  ");
}

/** Keeps a status line on a terminal for the run of the Pi that `work` starts. A pipe gets nothing. */
export async function withProgress<T>(store: Store, work: () => Promise<T>): Promise<T> {
  if (!isScreen(process.stderr)) return work();
  const began = performance.now();
  const processes: ChildProcess[] = [];
  let isPausing = false;
  const onSpawn = (event: unknown): void => void processes.push((event as { process: ChildProcess }).process);
  const onInterrupt = (): void => {
    isPausing = true;
  };

  const draw = (): void => {
    const seconds = Math.floor((performance.now() - began) / 1000);
    // A store that cannot be read is for the run to report.
    const state = attempt(() => describe(store, activeIn(store, processes))) ?? "working";
    const line = oneLine(`${seconds}s ${isPausing ? "pausing: " : ""}${state}`, process.stderr.columns || 80);
    // Wrapping is off meanwhile, so that wide characters cannot spill onto a second line.
    process.stderr.write(`${ERASE}\x1b[?7l${line}\x1b[?7h\r`);
  };
  subscribe("child_process", onSpawn);
  process.on("SIGINT", onInterrupt);
  const timer = setInterval(draw, POLL_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    process.off("SIGINT", onInterrupt);
    unsubscribe("child_process", onSpawn);
    process.stderr.write(ERASE);
  }
}
