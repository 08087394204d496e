// The parent's list is made before every prompt, so it reads only the files that it has room for, and no YAML.

import { readTextFile } from "../base/text-file.ts";
import { loadSettings } from "../config/settings.ts";
import { plainKey } from "../text/nearest.ts";
import { BUNDLED_AGENTS } from "./bundled.ts";
import { agentList, isTrellis, LIST_LIMIT, type Listed, lineOf, promptSize } from "./catalog.ts";
import { type AgentFile, agentFiles, stemOf } from "./files.ts";
import type { AgentFolder } from "./folders.ts";
import { splitFile, topLevelTexts } from "./front-matter.ts";
import { readToml } from "./other-tools/codex-toml.ts";

const MORE = '\nThere are more. Search them with belay_manage: action "agents", and words in "message".';
const MOST_READ = 100;

async function tomlTexts(text: string): Promise<Map<string, string>> {
  const { fields } = readToml(await import("smol-toml"), text);
  return new Map(
    fields.map(([key, value]) => [plainKey(key), typeof value === "string" ? value : JSON.stringify(value)]),
  );
}

async function headOf({ file, dialect, plugin }: AgentFile): Promise<Listed & { usable: boolean }> {
  const named = (name?: string): string => (plugin?.prefix ?? "") + (name || stemOf(file, dialect));
  try {
    const text = readTextFile(file) ?? "";
    const fields = dialect === "codex" ? await tomlTexts(text) : topLevelTexts(splitFile(text).front);
    const is = (key: string, pattern: RegExp): boolean => pattern.test(fields.get(key) ?? "");
    const isOff = is("enabled", /^(false|no|0)$/i) || ["disable", "disabled"].some((key) => is(key, /^(true|yes|1)$/i));
    const runsCode = ["runner", "launcher", "hooks"].some((key) => is(key, /\w/));
    const usable = !isOff && !runsCode && !is("kind", /^remote$/i);
    return { name: named(fields.get("name")), description: fields.get("description") ?? "", usable };
  } catch {
    return { name: named(), description: "", usable: false };
  }
}

/** The list that the parent's model sees: the bundled agents, and as many others as fit, winners first. */
export async function promptList(
  folders: readonly AgentFolder[],
  agentDir: string,
  limit = LIST_LIMIT,
): Promise<string> {
  // A project can set neither.
  const { agentScope, guards } = await loadSettings(agentDir, undefined);
  const shown = new Map<string, Listed>(BUNDLED_AGENTS.map((agent) => [agent.name, agent]));
  const taken = new Set<string>();
  const sizeOf = (agent: Listed | undefined): number => (agent ? promptSize(`\n${lineOf(agent)}`) : 0);
  let room = limit - promptSize(agentList(BUNDLED_AGENTS) + MORE);
  let isFull = false;
  let read = 0;
  const { files, yielding } = agentFiles(folders, agentScope);
  for (const [index, source] of [...files, ...yielding].entries()) {
    if (index === files.length) for (const { name } of BUNDLED_AGENTS) taken.add(name);
    isFull ||= read++ >= MOST_READ;
    // A file that replaces a listed agent is still read, or the list would describe the wrong one.
    if (isFull && (index >= files.length || !shown.has(stemOf(source.file).toLowerCase()))) continue;
    const head = await headOf(source);
    const key = head.name.toLowerCase();
    if (taken.has(key) || (guards.trellis && isTrellis(key))) continue;
    taken.add(key);
    room += sizeOf(shown.get(key));
    shown.delete(key);
    if (!head.usable) continue;
    const size = sizeOf(head);
    if (size <= room) {
      shown.set(key, head);
      room -= size;
    } else isFull = true;
  }
  return agentList([...shown.values()]) + (isFull ? MORE : "");
}
