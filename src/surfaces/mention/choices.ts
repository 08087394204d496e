// The agents and runs that completion offers after an `@`.

import { isActive } from "../../contract/run.ts";
import { statusOf } from "../../reports/words.ts";
import type { RunRecord } from "../../store/record.ts";
import { oneLine } from "../../text/plain.ts";
import type { Completion } from "../slash/completion.ts";
import { AGENT_MARK, readMention, spell } from "./syntax.ts";
import { isUnfinished, type Known, type Target, targetOf } from "./target.ts";

/**
 * Each is spelt so that sending it reaches what its row describes. `taken` is what Pi and other extensions offer, and
 * those spellings stay theirs.
 */
export function choicesOf(begun: string, known: Known, cwd: string, taken: readonly string[]): Completion[] {
  const fits = (...names: string[]): boolean => names.some((name) => name.toLowerCase().startsWith(begun));
  const meaningOf = (name: string): Target | undefined => {
    const isTaken = taken.some((value) => value.toLowerCase() === spell(name).toLowerCase());
    const mention = isTaken ? undefined : readMention(spell(name), cwd);
    return mention && targetOf(mention, known);
  };
  const choice = (name: string, description: string): Completion => {
    const value = spell(oneLine(name, 200));
    return { value, label: value, description: oneLine(description, 120) };
  };
  const ofRun = (record: RunRecord): Completion => {
    const { id, name, question } = record;
    const meant = fits(name) ? meaningOf(name) : undefined;
    const isByName = meant && "record" in meant && meant.record.id === id && !meant.text;
    const does = question ? `answer: ${question}` : isActive(record) ? "steer" : `resume: ${statusOf(record)}`;
    return isByName ? choice(name, does) : choice(id, `${name} · ${does}`);
  };
  const ofAgent = ({ name, description }: Known["agents"][number]): Completion =>
    choice("agent" in (meaningOf(name) ?? {}) ? name : AGENT_MARK + name, `start: ${description}`);

  // An id is random, so its first letter or two say nothing of what the user wants.
  const records = known.records.filter(({ id, name }) => fits(name) || (begun.length > 2 && fits(id)));
  const finished = records.filter(
    (one) => !isUnfinished(one) && one.status !== "stopped" && !one.workflow && known.isOfSession(one.id),
  );
  return [
    ...records.filter(isUnfinished).map(ofRun),
    ...known.agents.filter(({ name }) => fits(name, ...(begun.includes(":") ? [AGENT_MARK + name] : []))).map(ofAgent),
    ...finished.map(ofRun),
  ];
}
