import { statSync } from "node:fs";
import { readTextFile } from "../base/text-file.ts";
import type { Settings } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { attempt, messageOf, oneLine } from "../text/plain.ts";
import { BUNDLED_AGENTS } from "./bundled.ts";
import { isTrellis } from "./catalog.ts";
import { readProfile } from "./dialects.ts";
import { type AgentFile, agentFiles, stemOf } from "./files.ts";
import { agentFolders, type Problem, type Sources } from "./folders.ts";
import { type Fields, readFrontMatter, splitFile, topLevelTexts } from "./front-matter.ts";
import { readToml } from "./other-tools/codex-toml.ts";
import { DIALECTS } from "./other-tools/dialects.ts";
import { agentOverrides, type Override } from "./other-tools/overrides.ts";
import type { Profile } from "./profile.ts";

export interface Catalog {
  /** One for each name, in order of name. Those that are off or broken are here too, with a `refusal`. */
  agents: Profile[];
  /** `by` is the file that wins. */
  shadowed: { name: string; file: string; by: string }[];
  problems: Problem[];
  /** Set if the project has agents that were not read. It says why. */
  untrusted?: string;
}

type Reading = ReturnType<typeof readProfile>;
type Parser = (text: string) => { fields: Fields; body: string };

/** An agent as its file has it, and a way to read it again with overrides. */
type Candidate = Reading & { overridden(overrides: readonly Override[]): Reading };

const candidates = new Map<string, { stamp: string; candidate: Candidate }>();

function stampOf({ file, fromProject, plugin }: AgentFile): string | undefined {
  const stats = attempt(() => statSync(file));
  // File times are coarse, so a file that has just changed could change again unseen.
  if (!stats || Date.now() - stats.ctimeMs < 2000) return undefined;
  return [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs, fromProject, plugin?.prefix].join();
}

async function tomlParser(): Promise<Parser> {
  const toml = await import("smol-toml");
  return (text) => readToml(toml, text);
}

async function markdownParser(): Promise<Parser> {
  const yaml = await import("yaml");
  return (text) => {
    const { front, body } = splitFile(text);
    return { fields: readFrontMatter(yaml, front), body };
  };
}

/** A broken file still takes its name. Otherwise an agent that it overrides, with more rights, would run instead. */
function read(parse: Parser, { file, fromProject, dialect }: AgentFile, overrides?: readonly Override[]): Reading {
  const base = { name: oneLine(stemOf(file, dialect), 100), file, fromProject };
  let text: string | undefined;
  try {
    text = readTextFile(file);
    if (text === undefined) throw new Refusal("It is a link to nothing. Mend it or remove it.");
    const { fields, body } = parse(text);
    return readProfile({ ...base, prompt: body }, fields, { dialect: dialect && DIALECTS[dialect], overrides });
  } catch (error) {
    const refusal = messageOf(error);
    const start = text?.slice(0, 8000) ?? "";
    const written =
      dialect === "codex" ? /^name *= *["'](.+?)["']/m.exec(start)?.[1] : topLevelTexts(start).get("name");
    const name = oneLine(written?.split("\n")[0] ?? "", 100) || base.name;
    return { profile: { ...base, name, description: "", prompt: "", refusal }, problems: [refusal] };
  }
}

/** Claude Code puts a plugin's name before those of its agents, and its folder into their prompts. */
function inPlugin({ profile, problems }: Reading, { plugin }: AgentFile): Reading {
  if (!plugin) return { profile, problems };
  const prompt = profile.prompt.replace(/\$\{CLAUDE_PLUGIN_ROOT\}/g, () => plugin.folder);
  return { profile: { ...profile, name: oneLine(plugin.prefix + profile.name, 200), prompt }, problems };
}

/** Each parser is loaded only for a file that needs it. */
async function readAll(files: readonly AgentFile[]): Promise<Candidate[]> {
  const parsers: { toml?: Parser; markdown?: Parser } = {};
  const all: Candidate[] = [];
  for (const source of files) {
    if (source.dialect === "codex") parsers.toml ??= await tomlParser();
    else parsers.markdown ??= await markdownParser();
    const parse = (source.dialect === "codex" ? parsers.toml : parsers.markdown) as Parser;
    const overridden = (overrides?: readonly Override[]): Reading => inPlugin(read(parse, source, overrides), source);
    const stamp = stampOf(source);
    const known = candidates.get(source.file);
    const candidate = known && known.stamp === stamp ? known.candidate : { ...overridden(), overridden };
    if (stamp) candidates.set(source.file, { stamp, candidate });
    all.push(candidate);
  }
  return all;
}

function bundled(agent: Profile): Candidate {
  const profile = { ...agent, file: "(bundled)" };
  return { profile, problems: [], overridden: (overrides) => readProfile(profile, [], { overrides }) };
}

/** The network of a sandbox is the user's setting, and cannot be closed for one agent. `inspect` never has any. */
function keptOffline(profile: Profile, { network }: Settings["sandbox"]): Profile {
  if (!profile.isOffline || !profile.shellIn?.includes("sandbox") || !network) return profile;
  const note = 'It has no shell, since its agent denies commands the network and "sandbox.network" allows it.';
  return { ...profile, denyTools: [...(profile.denyTools ?? []), "bash"], notes: [...(profile.notes ?? []), note] };
}

/** Every agent, from every dialect. A bad file never makes it throw. */
export async function loadCatalog(
  sources: Sources,
  { agentScope, guards, sandbox }: Pick<Settings, "agentScope" | "guards" | "sandbox">,
): Promise<Catalog> {
  const { files, yielding, problems } = agentFiles(agentFolders(sources), agentScope);
  const { overrides, problems: inSettings } = agentOverrides(sources);
  problems.push(...inSettings);
  const winners = new Map<string, Profile>();
  const shadowed: Catalog["shadowed"] = [];
  for (const candidate of [...(await readAll(files)), ...BUNDLED_AGENTS.map(bundled), ...(await readAll(yielding))]) {
    const { name, file = "" } = candidate.profile;
    if (guards.trellis && isTrellis(name)) continue;
    const key = name.toLowerCase();
    const winner = winners.get(key);
    const own = winner ? [] : overrides.filter(({ agent }) => agent === key);
    const { profile, problems: messages } = own.length ? candidate.overridden(own) : candidate;
    problems.push(...messages.map((message) => ({ file, message })));
    if (winner) shadowed.push({ name, file, by: winner.file ?? "" });
    else winners.set(key, keptOffline(profile, sandbox));
  }
  const agents = [...winners].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, profile]) => profile);
  const mayHaveOwn = !sources.trusted && agentScope !== "user";
  const unread = mayHaveOwn
    ? agentFolders({ ...sources, trusted: true }).find(({ scope }) => scope === "project")
    : undefined;
  const untrusted =
    unread && "The project's agents are not read, since Pi does not trust it. Start Pi here, and trust the project.";
  if (unread && untrusted) problems.push({ file: unread.path, message: untrusted });
  return { agents, shadowed, problems, untrusted };
}
