// Judges what a workflow told its parent, by the session file.
import { answerOf } from "../actor.ts";
import type { Child } from "../plan.ts";
import type { Run } from "../stage.ts";
import { entriesIn } from "./results.ts";

/** After a resume with no faults. `runs` is how the CLI then listed the steps. */
export function judgeWorkflow(sessionFile: string, children: readonly Child[], runs: readonly Run[]): string[] {
  const reports = entriesIn(sessionFile).flatMap(({ text }) => text.match(/<workflow id=.*?<\/workflow>/gs) ?? []);
  const openings = Map.groupBy(reports, (report) => report.split("\n")[0]);
  const last = reports.at(-1) ?? "";
  const headline = last.split("\n")[1] ?? "";
  const isUnverified = children.some(
    ({ name, verify }) => !verify && runs.some((run) => run.name === name && run.changes.state === "applied"),
  );
  return [
    ...[...openings].flatMap(([opening, all]) => (all.length > 1 ? `result arrived twice: ${opening}` : [])),
    ...(headline.includes("): completed") ? [] : [`the workflow did not complete: ${headline}`]),
    ...(last.includes(children.map(answerOf).join(" ")) ? [] : ["the workflow's result lacks an answer"]),
    ...(headline.includes("not verified") === isUnverified ? [] : [`false report: ${headline}`]),
  ];
}
