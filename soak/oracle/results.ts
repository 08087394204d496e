// Judges what the parents were told, by their session files, and how the runs ended.
import { existsSync, readFileSync } from "node:fs";
import type { ModelRequest } from "../../src/testing/index.ts";
import { answerOf } from "../actor.ts";
import type { Child } from "../plan.ts";
import { isActive, type Run } from "../stage.ts";

interface Holder {
  content?: string | { text?: string }[];
  details?: { runs?: Run[] };
}

/** Each entry of a session, with the text that the parent's model reads. */
export function entriesIn(sessionFile: string): { text: string; runs: Run[] }[] {
  const lines = existsSync(sessionFile) ? readFileSync(sessionFile, "utf8").split("\n").filter(Boolean) : [];
  return lines.map((line) => {
    const entry: Holder & { message?: Holder } = JSON.parse(line);
    const { content = "", details } = entry.message ?? entry;
    const text = typeof content === "string" ? content : content.map((part) => part.text).join("");
    return { text, runs: details?.runs ?? [] };
  });
}

/** The results in a session: each ended run whose report is in that text. */
const resultsIn = (sessionFile: string): Run[] =>
  entriesIn(sessionFile).flatMap(({ text, runs }) =>
    runs.filter((run) => !isActive(run) && text.includes(`<run id="${run.id}"`)),
  );

/** The results that said that a full disk kept them from being stored. If Pi then ends, the run is resumed and ends anew. */
const unstoredIn = (sessionFile: string): Run[] =>
  entriesIn(sessionFile).flatMap(({ text, runs }) => {
    const unstored = text.split("</run>").filter((report) => report.includes("Its state could not be stored"));
    return runs.filter(({ id }) => unstored.some((report) => report.includes(`<run id="${id}"`)));
  });

/** A run's time grows with each stretch, so it tells the results of one run apart. */
const keyOf = ({ name, usage }: Run): string => `${name} at ${usage.ms} ms`;

/** `listed` is every state in which the CLI showed a run, and of which its parent must hear. */
export function judgeResults(sessionFile: string, children: readonly Child[], listed: readonly Run[]): string[] {
  const isOwn = (run: Run): boolean => children.some(({ name }) => name === run.name);
  const results = resultsIn(sessionFile);
  const arrivals = Map.groupBy(results, keyOf);
  const unstored = new Set(unstoredIn(sessionFile).map(keyOf));
  const answers = Map.groupBy(
    results.filter((run) => run.status === "completed" && !unstored.has(keyOf(run))),
    ({ name }) => `the answer of ${name}`,
  );
  const missing = new Set(listed.filter((run) => isOwn(run) && !arrivals.has(keyOf(run))).map(keyOf));
  return [
    ...[...missing].map((key) => `result never arrived: ${key}`),
    ...[...arrivals, ...answers].flatMap(([key, all]) => (all.length > 1 ? `result arrived twice: ${key}` : [])),
    ...results.flatMap((run) => (isOwn(run) ? [] : `result in another session: ${keyOf(run)}`)),
  ];
}

/** Every request of a dependent holds the answer of each run that it waited for, once. */
export function judgeRequest({ name, options }: Child, { messages }: ModelRequest): string[] {
  const text = messages.map((message) => message.text).join("\n");
  return (options.after ?? []).flatMap((other) => {
    const times = text.split(answerOf({ name: other })).length - 1;
    return times === 1 ? [] : `dependent: ${name} was given the answer of ${other} ${times} times`;
  });
}

/** After a resume with no faults. Only a contested line may keep changes out of the tree. */
export function judgeEnd(child: Child, run: Run): string[] {
  const { name, status, reason, error, answer, changes } = run;
  if (status !== "completed") return [`did not resume: ${name} is ${status} (${reason}) ${error ?? ""}`];
  if (answer !== answerOf(child)) return [`wrong answer: ${name} has ${JSON.stringify(answer)}`];
  const writes = child.steps.some(({ marks, isContested }) => marks.length && !isContested);
  const mayConflict = child.steps.some(({ isContested }) => isContested);
  const allowed = ["applied", ...(writes ? [] : ["none"]), ...(mayConflict ? ["conflict"] : [])];
  return allowed.includes(changes.state) ? [] : [`did not land: ${name} has changes "${changes.state}"`];
}
