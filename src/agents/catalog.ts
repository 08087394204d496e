import { Refusal } from "../contract/refusal.ts";
import type { Task } from "../contract/task.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/plain.ts";
import type { Profile } from "./profile.ts";

/** The profile that a task runs under. A task that names only a mode gets that mode's defaults. */
export function profileFor({ agent, mode }: Task, profiles: readonly Profile[]): Profile {
  if (!agent && mode) return { name: mode, description: "", prompt: "" };
  const name = agent ?? "general";
  const profile = profiles.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
  if (profile) return profile;
  const names = profiles.map((candidate) => candidate.name);
  throw new Refusal(`"agent" ${quoted(name)} is not a known agent. ${nearest(name, names)}`);
}

/** The list that the parent's model sees. */
export function agentList(profiles: readonly Profile[]): string {
  return ["Agents for belay_delegate:", ...profiles.map(({ name, description }) => `${name}: ${description}`)].join(
    "\n",
  );
}
