import { once } from "node:events";
import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../contract/refusal.ts";
import { isActive } from "../contract/run.ts";
import { reportOf } from "../runs/lookup.ts";
import { spawnPi } from "../runs/pi-program.ts";
import { recoverCrashed } from "../runs/recovery.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { inert, messageOf, oneLine } from "../text/plain.ts";
import type { Commands } from "./commands.ts";
import { EXIT, exitCodeOf, print, printJson, warn } from "./output.ts";

const POLL_MS = 200;

/** Names each tool call on standard error until the run has a result. It only reads, so Ctrl-C leaves the run alone. */
async function follow(store: Store, record: RunRecord): Promise<RunRecord> {
  const { id } = record;
  let latest = record;
  let shown = 0;
  let asked: string | undefined;
  while (isActive(latest)) {
    await sleep(POLL_MS);
    if (store.ownerOf(id).state === "dead") await recoverCrashed(store);
    const isHeld = store.ownerOf(id).state === "alive";
    latest = store.read(id) ?? latest;
    for (const { summary } of store.journal(id).calls().slice(shown)) warn(`${++shown}. ${oneLine(summary, 200)}`);
    if (latest.question && latest.question !== asked) warn(`It asks: ${oneLine(latest.question, 400)}`);
    asked = latest.question;
    if (!isHeld && store.ownerOf(id).state !== "alive") break;
  }
  return latest;
}

/** Pi exports a copy, since it may mend the file that it opens, and only a run's owner writes to that. */
async function exportHtml({ store, packageRoot }: Commands, id: string, file: string): Promise<void> {
  if (!existsSync(store.transcriptFile(id))) throw new Refusal(`Run ${id} has not started, so it has no transcript.`);
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  try {
    const [copy, page] = [join(folder, `${id}.jsonl`), join(folder, "page.html")];
    copyFileSync(store.transcriptFile(id), copy);
    await once(spawnPi(packageRoot, ["--export", copy, page], { stdio: ["ignore", "ignore", "inherit"] }), "exit");
    if (!existsSync(page)) throw new Error("Pi could not export the transcript; its message is above.");
    try {
      writeFileSync(file, readFileSync(page), { mode: 0o600 });
    } catch (error) {
      throw new Refusal(`--html cannot write ${file}: ${messageOf(error)}. Name another file.`);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export async function show(
  commands: Commands,
  found: RunRecord,
  options: { follow?: unknown; html?: string | true },
): Promise<number> {
  const { store, json } = commands;
  const record = options.follow ? await follow(store, found) : found;
  const { run } = reportOf(store, record);
  if (options.html === undefined) commands.show(record);
  else {
    const file = resolve(options.html === true ? `belay-${run.id}.html` : options.html);
    await exportHtml(commands, run.id, file);
    if (json) printJson({ ...run, html: file });
    else print(inert(file));
  }
  return options.follow ? exitCodeOf(run) : EXIT.done;
}
