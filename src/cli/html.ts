import { once } from "node:events";
import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Refusal } from "../contract/refusal.ts";
import { spawnPi } from "../runs/pi-program.ts";
import { messageOf } from "../text/plain.ts";
import type { Cli } from "./subcommands.ts";

/** Pi exports a copy, since it may mend the file that it opens, and only a run's owner writes to that. */
export async function exportHtml({ store, packageRoot }: Cli, id: string, file: string): Promise<void> {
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
