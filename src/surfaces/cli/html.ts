import { once } from "node:events";
import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Refusal } from "../../contract/refusal.ts";
import type { Run, Warning } from "../../contract/run.ts";
import { spawnPi } from "../../pi/program.ts";
import { warningLine } from "../../reports/words.ts";
import { messageOf } from "../../text/plain.ts";
import type { Cli } from "./subcommands.ts";

/** The transcript does not hold them, so they go at the top of Pi's page. */
function withWarnings(page: string, warnings: readonly Warning[]): string {
  const escaped = (text: string): string => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const style = "margin:0;padding:8px 16px;background:#fd6;color:#000";
  const lines = warnings.map(
    (warning) => `<p role="alert" style="${style}">${escaped(warningLine(warning, 2000))}</p>`,
  );
  return page.replace(/<body[^>]*>/, (body) => body + lines.join(""));
}

/** Pi exports a copy, since it may mend the file that it opens, and only a run's owner writes to that. */
export async function exportHtml({ store, packageRoot }: Cli, { id, warnings }: Run, file: string): Promise<void> {
  if (!existsSync(store.transcriptFile(id))) throw new Refusal(`Run ${id} has not started, so it has no transcript.`);
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  try {
    const [copy, page] = [join(folder, `${id}.jsonl`), join(folder, "page.html")];
    copyFileSync(store.transcriptFile(id), copy);
    await once(spawnPi(packageRoot, ["--export", copy, page], { stdio: ["ignore", "ignore", "inherit"] }), "exit");
    if (!existsSync(page)) throw new Error("Pi could not export the transcript; its message is above.");
    try {
      writeFileSync(file, withWarnings(readFileSync(page, "utf8"), warnings), { mode: 0o600 });
    } catch (error) {
      throw new Refusal(`--html cannot write ${file}: ${messageOf(error)}. Name another file.`);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
