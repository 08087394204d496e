import type { Runs } from "../../runs/service.ts";
import { oneLine } from "../../text/plain.ts";
import { describeWorkflows } from "../../workflows/start.ts";
import { waitingRuns } from "../tui/waiting.ts";
import { SUBCOMMANDS } from "./slash.ts";

export interface Completion {
  value: string;
  label: string;
  description: string;
}

type Choice = [word: string, description: string, alias?: string];

async function choicesAfter(words: string, runs: Runs): Promise<Choice[]> {
  if (!words) return Object.entries(SUBCOMMANDS).map(([name, { usage }]) => [name, usage.slice(name.length)]);
  if (words === "run") return (await runs.agents()).map(({ name, description }) => [name, description]);
  if (words === "workflow") return ["ls", "run", "resume"].map((verb) => [verb, ""]);
  if (words === "schedule") return ["ls", "add", "rm"].map((verb) => [verb, ""]);
  if (words === "workflow run")
    return describeWorkflows(runs).workflows.map(({ name, description }) => [name, description]);
  if (words === "workflow resume")
    return describeWorkflows(runs).runs.map(({ id, name, status }) => [id, `${name}: ${status}`, name]);
  const fits = SUBCOMMANDS[words]?.fits;
  if (!fits) return [];
  // This runs at every key, so it reads the session's runs and the waiting ones, not the whole store.
  const others = waitingRuns(runs.store, runs.cwd).filter(({ id }) => !runs.session.has(id));
  const records = [...others, ...runs.session.records()].filter(fits).reverse();
  return records.map(({ id, name, status }) => [id, `${name}: ${status}`, name]);
}

/** What may follow `/belay ` and `typed`. Pi puts a `value` in the place of all that was typed. */
export async function complete(typed: string, runs: Runs): Promise<Completion[] | null> {
  // Enter after "/belay " must open the view, not pick a subcommand.
  if (!typed.trim()) return null;
  const words = typed.trimStart().split(/\s+/);
  const last = words.pop()?.toLowerCase() ?? "";
  const choices = await choicesAfter(words.join(" "), runs);
  const namesOf = ([word, , alias = word]: Choice): string[] => [word.toLowerCase(), alias.toLowerCase()];
  // With a list open, Enter picks from it. A whole word must be sent instead.
  if (choices.some((choice) => namesOf(choice).includes(last))) return null;
  const found = choices.filter((choice) => namesOf(choice).some((name) => name.startsWith(last)));
  const item = ([word, description]: Choice): Completion => ({
    value: `${[...words, oneLine(word, 100)].join(" ")} `,
    label: oneLine(word, 100),
    description: oneLine(description, 120),
  });
  return found.length ? found.map(item) : null;
}
