import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Sources } from "../../src/agents/folders.ts";
import { loadCatalog } from "../../src/agents/load.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../src/config/settings.ts";
import { Folder } from "./folder.ts";

export const agentFile = (front: string, body = "Do it well.") => `---\n${front}\n---\n${body}\n`;

/** A folder with `home` and `repo` in it, and the catalog that a Pi started in `repo/src` would have. */
export function agentDisk(files: Record<string, string | Buffer>) {
  const disk = new Folder(realpathSync(mkdtempSync(join(tmpdir(), "belay-agents-"))), {});
  onTestFinished(() => rmSync(disk.root, { recursive: true, force: true }));
  for (const [path, content] of Object.entries({ "repo/.git/HEAD": "", ...files })) disk.write(path, content);
  const places = { home: disk.path("home"), agentDir: disk.path("home/.pi/agent"), cwd: disk.path("repo/src") };
  const load = (sources: Partial<Sources> = {}, settings: Partial<Settings> = {}) =>
    loadCatalog(
      { ...places, trusted: true, packages: [], extraDirs: "", ...sources },
      { ...DEFAULT_SETTINGS, ...settings },
    );
  const find = async (name: string, ...rest: Parameters<typeof load>) =>
    (await load(...rest)).agents.find((agent) => agent.name === name);
  return { disk, load, find };
}
