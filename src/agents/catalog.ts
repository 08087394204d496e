import { Refusal } from "../contract/refusal.ts";
import type { Task } from "../contract/task.ts";
import { nearest } from "../text/nearest.ts";
import { oneLine, quoted } from "../text/plain.ts";
import type { Profile } from "./profile.ts";

/** The characters that a text takes in a request, where it is JSON. */
export const promptSize = (text: string): number => JSON.stringify(text).length - 2;

/** With the tags that Pi puts around it, the list of agents and workflows takes at most 1,800 characters. */
export const LIST_LIMIT = 1800 - promptSize("<belay_agents>\n\n</belay_agents>");

export type Listed = Pick<Profile, "name" | "description">;

export const isTrellis = (name: string): boolean => /^trellis-/i.test(name);

/** The profile that a task runs under. A task that names only a mode gets that mode's defaults. */
export function profileFor(
  { agent, mode }: Task,
  profiles: readonly Profile[],
  guardsTrellis = true,
  hint?: string,
): Profile {
  if (!agent && mode) return { name: mode, description: "", prompt: "" };
  const name = agent ?? "general";
  if (guardsTrellis && isTrellis(name)) {
    throw new Refusal(
      `"agent" ${quoted(name)} belongs to Trellis, and would run here without its task context. Use the tool trellis_subagent.`,
    );
  }
  const profile = profiles.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase());
  if (profile) return profile;
  const names = profiles.map((candidate) => candidate.name);
  throw new Refusal(`"agent" ${quoted(name)} is not a known agent. ${hint ?? nearest(name, names)}`);
}

/** A task that does not say takes its agent's wish for the parent's conversation, where that can be lent. */
export function withAgentsContext(task: Task, profile: Profile, canFork: boolean): { task: Task; profile: Profile } {
  if (!profile.prefersFork || task.fork !== undefined) return { task, profile };
  if (canFork && !task.remote) return { task: { ...task, fork: true }, profile };
  const note = "Its agent asks for the parent's conversation, and there is none to lend here, so it started without.";
  return { task, profile: { ...profile, notes: [...(profile.notes ?? []), note] } };
}

/** Text from a file cannot start a line, or close the prompt's section. */
export const promptLine = (text: string, limit = LIST_LIMIT): string => oneLine(text, limit).replaceAll("<", "‹");

export function lineOf({ name, description }: Listed): string {
  return `${promptLine(name, 100)}: ${promptLine(description, 120)}`;
}

/** A small model tends to describe a call, or to fill every field. It copies the example, so that has no `verify`. */
const HEADING =
  "To use a subagent, call the function belay_delegate at once, with only the fields that you need, as in " +
  '{"tasks":[{"agent":"builder","task":"Fix the date bug"}]}. ' +
  "For anything about an earlier run, call the function belay_manage. Never write a result yourself.\nAgents:";

export function agentList(agents: readonly Listed[]): string {
  return [HEADING, ...agents.map(lineOf)].join("\n");
}
