import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A file in a folder of its own, which goes when the test ends. */
export function temporaryFile(content: string | Buffer, name = "file.json"): string {
  const folder = mkdtempSync(join(tmpdir(), "belay-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}
