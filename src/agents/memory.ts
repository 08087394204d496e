// An agent's memory is one file of notes, which is put into its prompt at each launch. Nothing else is special about
// it: a child changes the project's notes with its own tools, so they land and are undone like any other file.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { foldersUpFrom, isInside, realTarget } from "../base/paths.ts";
import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import { projectAround } from "../git/paths.ts";
import type { Plan } from "../store/record.ts";
import { messageOf } from "../text/plain.ts";
import type { Memory, Profile } from "./profile.ts";

/** As much as Claude Code loads. */
const MOST_LINES = 200;
const MOST_BYTES = 25_000;

interface Places {
  parent: { agentDir: string; cwd: string };
  isTrusted: boolean;
}

type Child = Pick<Plan, "tools" | "cwd" | "project" | "remote">;

/** The first file that exists: Claude Code's, or else that of the other Pi extensions. New notes go to the first. */
function fileOf({ scope, path }: Memory, agent: string, { agentDir, cwd }: Places["parent"]): string {
  const folder = path ?? agent.replace(/[\\/:]|^\.+$/g, "-");
  const within = (claudes: string, pis: string): string[] =>
    (path ? [pis] : [claudes, pis]).map((base) =>
      join(base, scope === "local" ? "agent-memory-local" : "agent-memory", folder, "MEMORY.md"),
    );
  const root = projectAround(cwd);
  const levels = foldersUpFrom(realTarget(cwd))
    .filter((level) => isInside(root, level))
    .map((level) => within(join(level, ".claude"), join(level, ".pi")));
  const candidates = scope === "user" ? [within(join(homedir(), ".claude"), agentDir)] : levels;
  return candidates.flat().find((file) => existsSync(file)) ?? candidates.at(-1)?.[0] ?? "";
}

function startOf(notes: string): string {
  const lines = notes.split("\n").slice(0, MOST_LINES).join("\n");
  const start = new TextDecoder().decode(Buffer.from(lines).subarray(0, MOST_BYTES), { stream: true });
  return start === notes ? notes : `${start}\n(The rest of the file is left out.)`;
}

function section(memory: Memory, agent: string, places: Places, child: Child): string {
  const { scope } = memory;
  if (scope !== "user" && !places.isTrusted) throw new Refusal("Pi does not trust this project.");
  if (scope !== "project" && child.remote) throw new Refusal("A remote worker gets only the project's notes.");
  const file = fileOf(memory, agent, places.parent);
  // Or a project could have any file of the user's sent to the model.
  if (scope !== "user" && !isInside(projectAround(places.parent.cwd), realTarget(file)))
    throw new Refusal(`${file} is a link that leads out of the project.`);
  const notes = readTextFile(file)?.trim();
  const canWrite = scope === "project" && child.tools.includes("write") && isInside(child.project, file);
  if (!notes && !canWrite) return "";
  return [
    "# Your memory",
    notes
      ? `These are your notes from earlier runs. They may be out of date.\n\n<memory>\n${startOf(notes)}\n</memory>`
      : "You have no notes from earlier runs yet.",
    canWrite
      ? `Keep what a later run should know in ${relative(child.cwd, file)}. It gets the first ${MOST_LINES} lines, so be brief, and correct what is no longer true.`
      : "You cannot change them.",
  ].join("\n\n");
}

/** The agent's prompt with its notes. If those cannot be loaded, it runs without them, and `notes` says why. */
export function promptWithMemory(profile: Profile, places: Places, child: Child, notes: string[]): string {
  const { prompt, memory, name } = profile;
  if (!memory) return prompt;
  try {
    return `${prompt}\n\n${section(memory, name, places, child)}`.trim();
  } catch (error) {
    notes.push(`It ran without its agent's memory. ${messageOf(error)}`);
    return prompt;
  }
}
