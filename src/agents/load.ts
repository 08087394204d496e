import { statSync } from "node:fs";
import type * as Yaml from "yaml";
import { readTextFile } from "../base/text-file.ts";
import type { Settings } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { attempt, messageOf, oneLine } from "../text/plain.ts";
import { BUNDLED_AGENTS } from "./bundled.ts";
import { isTrellis } from "./catalog.ts";
import { readProfile } from "./dialects.ts";
import { type AgentFile, agentFiles, stemOf } from "./files.ts";
import { agentFolders, type Problem, type Sources } from "./folders.ts";
import { readFrontMatter, splitFile, topLevelTexts } from "./front-matter.ts";
import type { Profile } from "./profile.ts";

export interface Catalog {
  /** One for each name, in order of name. Those that are off or broken are here too, with a `refusal`. */
  agents: Profile[];
  /** `by` is the file that wins. */
  shadowed: { name: string; file: string; by: string }[];
  problems: Problem[];
}

type Reading = ReturnType<typeof readProfile>;

const readings = new Map<string, { stamp: string; reading: Reading }>();

function stampOf({ file, fromProject, plugin }: AgentFile): string | undefined {
  const stats = attempt(() => statSync(file));
  // File times are coarse, so a file that has just changed could change again unseen.
  if (!stats || Date.now() - stats.ctimeMs < 2000) return undefined;
  return [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs, fromProject, plugin?.prefix].join();
}

/** A broken file still takes its name. Otherwise an agent that it overrides, with more rights, would run instead. */
function read(yaml: typeof Yaml, { file, fromProject }: AgentFile): Reading {
  const base = { name: oneLine(stemOf(file), 100), file, fromProject };
  let text: string | undefined;
  try {
    text = readTextFile(file);
    if (text === undefined) throw new Refusal("It is a link to nothing. Mend it or remove it.");
    const { front, body } = splitFile(text);
    return readProfile({ ...base, prompt: body }, readFrontMatter(yaml, front));
  } catch (error) {
    const refusal = messageOf(error);
    const written = topLevelTexts(text?.slice(0, 8000) ?? "").get("name") ?? "";
    const name = oneLine(written.split("\n")[0] ?? "", 100) || base.name;
    return { profile: { ...base, name, description: "", prompt: "", refusal }, problems: [refusal] };
  }
}

/** Claude Code puts a plugin's name before those of its agents, and its folder into their prompts. */
function inPlugin({ profile, problems }: Reading, { plugin }: AgentFile): Reading {
  if (!plugin) return { profile, problems };
  const prompt = profile.prompt.replace(/\$\{CLAUDE_PLUGIN_ROOT\}/g, () => plugin.folder);
  return { profile: { ...profile, name: oneLine(plugin.prefix + profile.name, 200), prompt }, problems };
}

async function readAll(files: readonly AgentFile[]): Promise<Reading[]> {
  if (!files.length) return [];
  const yaml = await import("yaml");
  return files.map((source) => {
    const stamp = stampOf(source);
    const known = readings.get(source.file);
    const reading = known && known.stamp === stamp ? known.reading : inPlugin(read(yaml, source), source);
    if (stamp) readings.set(source.file, { stamp, reading });
    return reading;
  });
}

/** Every agent, from every dialect. A bad file never makes it throw. */
export async function loadCatalog(
  sources: Sources,
  { agentScope, guards }: Pick<Settings, "agentScope" | "guards">,
): Promise<Catalog> {
  const { files, yielding, problems } = agentFiles(agentFolders(sources), agentScope);
  const bundled = BUNDLED_AGENTS.map((profile) => ({ profile: { ...profile, file: "(bundled)" }, problems: [] }));
  const winners = new Map<string, Profile>();
  const shadowed: Catalog["shadowed"] = [];
  const inOrder = [...(await readAll(files)), ...bundled, ...(await readAll(yielding))];
  for (const { profile, problems: messages } of inOrder) {
    const { name, file = "" } = profile;
    if (guards.trellis && isTrellis(name)) continue;
    problems.push(...messages.map((message) => ({ file, message })));
    const winner = winners.get(name.toLowerCase());
    if (winner) shadowed.push({ name, file, by: winner.file ?? "" });
    else winners.set(name.toLowerCase(), profile);
  }
  const agents = [...winners].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, profile]) => profile);
  return { agents, shadowed, problems };
}
