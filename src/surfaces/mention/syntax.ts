// How a mention is written: `@name text`, at the very start of a prompt. This is loaded at Pi's start-up.

import { existsSync } from "node:fs";
import { resolve } from "node:path";

/** Before a name, it means the agent, whatever else has that name. */
export const AGENT_MARK = "agent:";

export interface Mention {
  name: string;
  text: string;
  /** All that follows the `@`, unless the name is in quotes. A name of several words may start it. */
  unquoted?: string;
}

/** What a prompt would mean if its first word is an agent or a run. One that starts with a file is Pi's. */
export function readMention(prompt: string, cwd: string): Mention | undefined {
  const [, all, quoted, word, text = ""] = /^\s*@((?:"([^"\n]+)"|(\S+?))[,:]?(?:\s+(.*))?)$/s.exec(prompt) ?? [];
  const name = quoted ?? word;
  if (!name || existsSync(resolve(cwd, name))) return undefined;
  return { name, text: text.trim(), unquoted: quoted ? undefined : all };
}

/** A name as it is typed, with quotes where Pi's own `@file` would have them. */
export const spell = (name: string): string => (/\s|[,:]$/.test(name) ? `@"${name}"` : `@${name}`);

/** The mention that is being typed, if `beforeCursor` is nothing more. A path is left to Pi. */
export function nameBegunIn(beforeCursor: string): { prefix: string; begun: string } | undefined {
  const [, prefix, quoted, word] = /^\s*(@(?:"([^"]*)|([^\s"/]*)))$/.exec(beforeCursor) ?? [];
  return prefix ? { prefix, begun: (quoted ?? word ?? "").toLowerCase() } : undefined;
}
