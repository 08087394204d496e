import { counted, oneLine, quoted } from "../text/plain.ts";
import type { Profile } from "./profile.ts";

const MOST_SHOWN = 25;

/** The agents that have any of the words, best first. A word in a name counts for most. */
export function searchAgents(agents: readonly Profile[], query: string): string {
  const terms = [...new Set(query.toLowerCase().match(/[\p{L}\p{N}]+/gu))].slice(0, 30);
  const hits = (text: string): number => terms.filter((term) => text.toLowerCase().includes(term)).length;
  const score = ({ name, description }: Profile): number =>
    (name.toLowerCase() === query.trim().toLowerCase() ? 1000 : 0) + 3 * hits(name) + hits(description);
  const found = agents
    .map((agent) => ({ agent, score: score(agent) }))
    .filter(({ score }) => score || !terms.length)
    .sort((a, b) => b.score - a.score);
  if (!found.length) return `None of ${counted(agents.length, "agent")} matches ${quoted(query)}. Try other words.`;
  const lines = found
    .slice(0, MOST_SHOWN)
    .map(({ agent: { name, description, refusal } }) =>
      oneLine(refusal ? `${name} cannot be launched: ${refusal}` : `${name}: ${description}`, 300),
    );
  const more = found.length > MOST_SHOWN ? [`And ${found.length - MOST_SHOWN} more. Narrow it with "message".`] : [];
  return [...lines, ...more].join("\n");
}
