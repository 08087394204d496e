import { about } from "../contract/refusal.ts";
import { THINKING_LEVELS, type Thinking } from "../contract/run.ts";
import { isObject, oneOf, optionalLimit, type Reader, readFields, word, wrong } from "../contract/values.ts";
import { quoted } from "../text/plain.ts";

/** What the setting `agents` says of one agent. It wins over the agent's file. */
export interface AgentSettings {
  model?: string;
  thinking?: Thinking;
  maxTurns?: number;
  timeoutMs?: number;
}

/** By the agent's name, in lower case. */
export type AgentsSettings = ReadonlyMap<string, AgentSettings>;

const READERS = { model: word, thinking: oneOf(THINKING_LEVELS), maxTurns: optionalLimit, timeoutMs: optionalLimit };

export const agentsSettings: Reader<AgentsSettings> = (value, field) => {
  if (!isObject(value)) throw wrong(field, 'an object such as {"scout": {"model": "haiku"}}', value);
  const entries = Object.entries(value).map(([name, own]): [string, AgentSettings] => {
    if (!isObject(own)) throw wrong(`${field}.${name}`, 'an object such as {"model": "haiku"}', own);
    return [name.trim().toLowerCase(), about(`In "${field}", ${quoted(name)}`, () => readFields(own, READERS))];
  });
  return new Map(entries);
};

/** A later one wins, key by key. */
export function mergeAgents(...layers: (AgentsSettings | undefined)[]): AgentsSettings {
  const merged = new Map<string, AgentSettings>();
  for (const [name, own] of layers.flatMap((layer) => [...(layer ?? [])]))
    merged.set(name, { ...merged.get(name), ...own });
  return merged;
}
