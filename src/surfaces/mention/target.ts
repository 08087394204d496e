// Whom a mention means.

import { isActive } from "../../contract/run.ts";
import type { Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { AGENT_MARK, type Mention } from "./syntax.ts";

export type Target = { text: string } & ({ agent: string } | { record: RunRecord });

export interface Known {
  agents: readonly { name: string; description: string }[];
  /** Where several have one name, the first is meant. */
  records: readonly RunRecord[];
  isOfSession(id: string): boolean;
}

export const isUnfinished = (record: RunRecord): boolean => isActive(record) || record.status === "paused";
const isSame = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();

/** The session's runs come before the project's others, and newer before older, as for `/belay`. */
export async function knownTo(runs: Runs): Promise<Known> {
  const { session } = runs;
  const others = runs.ofProject().filter(({ id }) => !session.has(id));
  const records = [...others, ...session.records()].reverse();
  return { agents: await runs.agents(), records, isOfSession: (id) => session.has(id) };
}

/** The run with the longest name of several words that `typed` starts with. */
function runOfSeveralWords(typed: string, records: Known["records"]): Target | undefined {
  const starts = ({ name }: RunRecord): boolean =>
    name.includes(" ") && isSame(typed.slice(0, name.length), name) && /^[,:]?(\s|$)/.test(typed.slice(name.length));
  const [record] = records.filter(starts).sort((one, other) => other.name.length - one.name.length);
  return record && { record, text: typed.slice(record.name.length + 1).trim() };
}

/** Only whole names and ids count, since any other text is for the model. */
export function targetOf({ name, text, unquoted }: Mention, known: Known): Target | undefined {
  const { agents, records } = known;
  const agentCalled = (wanted: string): string | undefined => agents.find((one) => isSame(one.name, wanted))?.name;
  const withId = records.find(({ id }) => isSame(id, name));
  if (withId) return { record: withId, text };

  const agent = agentCalled(name);
  if (agent) {
    const record =
      records.find((one) => isSame(one.name, name) && isUnfinished(one)) ??
      // Whoever replies to a scout's question with "@scout" does not want a second scout.
      records.find((one) => one.question && isUnfinished(one) && one.plan.agent === agent && known.isOfSession(one.id));
    return record ? { record, text } : { agent, text };
  }
  if (name.toLowerCase().startsWith(AGENT_MARK)) {
    const wanted = name.slice(AGENT_MARK.length);
    // An unknown one is refused by the launch, which names the nearest.
    if (wanted) return { agent: agentCalled(wanted) ?? wanted, text };
  }
  const record = records.find((one) => isSame(one.name, name) || isSame(name, "last"));
  return runOfSeveralWords(unquoted ?? "", records) ?? (record && { record, text });
}
