import { ANSWER_LIMIT, hasUnappliedWork } from "../contract/run.ts";
import { SCRIPT_FILE, type WorkflowIndex, type WorkflowRun } from "../contract/workflow.ts";
import { clip, counted, inert, listed, oneLine } from "../text/plain.ts";
import { briefReports, childText } from "./report.ts";
import { dollars, statusOf, timeOf, warningLine } from "./words.ts";

const MOST_WARNINGS = 10;

export function resultText({ result }: WorkflowRun): string {
  return typeof result === "string" ? result : (JSON.stringify(result, null, 2) ?? "");
}

function nextStep({ id, file, status, runs }: WorkflowRun, resume: string, isForModel: boolean): string {
  const replays = "Finished steps are replayed, except readers whose files have changed.";
  if (status !== "failed") return `Next: ${resume}. ${replays}`;
  const mendScript = isForModel
    ? 'pass the mended text in "script"'
    : `ask the model in Pi to mend the script of workflow run ${id}, since only it can change the text`;
  const next =
    file === SCRIPT_FILE
      ? `if the script is at fault, ${mendScript}. ${isForModel ? "Go on through" : "For any other cause, mend that, then"}`
      : "mend the cause, then";
  const hasFailedVerify = runs.some(
    ({ status, evidence }) => status === "failed" && evidence.some(({ check, ok }) => check === "verify" && !ok),
  );
  const anew = hasFailedVerify
    ? ' If the "verify" command itself is wrong, start a new run, since a resume keeps it.'
    : "";
  return `Next: ${next} ${resume}. ${replays}${anew}`;
}

/** How a run of a workflow stands, without its result. `resume` words the way to go on. */
export function workflowSummary(workflow: WorkflowRun, resume: string, isForModel = false): string {
  const { id, name, status, error, runs, replayed, failed, log, usage } = workflow;
  const open = runs.filter((run) => run.status !== "completed" || hasUnappliedWork(run));
  const files = [...new Set(runs.flatMap(({ changes }) => (changes.state === "applied" ? changes.files : [])))];
  const warned = runs.flatMap(({ id, name, warnings }) =>
    warnings.map((warning) => `${id} ${oneLine(name, 40)}: ${warningLine(warning, 400)}`),
  );
  const isUnverified = runs.some(
    ({ changes, evidence }) =>
      changes.state === "applied" && !evidence.some(({ check, ok }) => check === "verify" && ok),
  );
  const lines = [
    `Workflow ${name} (${id}): ${statusOf(workflow)}; ${counted(runs.length, "step")}${failed ? `, ${failed} failed` : ""}${replayed ? `, ${replayed} replayed` : ""}${isUnverified ? "; not verified" : ""}`,
    ...warned.slice(0, MOST_WARNINGS),
    warned.length > MOST_WARNINGS && `(${counted(warned.length - MOST_WARNINGS, "more warning")}: see its steps)`,
    error && `Error: ${oneLine(error, 1500)}`,
    files.length && `Changes applied: ${listed(files, 20)}`,
    usage.tokens + usage.cost > 0 &&
      `Cost: ${usage.cost ? dollars(usage.cost) : "no price is known"}, for ${counted(usage.tokens, "token")}`,
    ...log.slice(-10),
    briefReports(open.slice(0, 20).map((run) => ({ run, notes: [] }))),
    workflow.retryAt &&
      `It waits for a usage limit until ${timeOf(workflow.retryAt)}. It then goes on by itself, in the Pi that started it or from "belay schedule tick".`,
    (status === "paused" || status === "failed") && !workflow.retryAt && nextStep(workflow, resume, isForModel),
  ];
  return childText(lines.filter(Boolean).join("\n"));
}

/** How a report that holds a workflow's result begins. */
export const workflowOpening = ({ id, attempt }: Pick<WorkflowRun, "id" | "attempt">): string =>
  `<workflow id="${id}" attempt="${attempt}">`;

export function workflowReport(workflow: WorkflowRun): string {
  const result = childText(resultText(workflow));
  const cut =
    result.length > ANSWER_LIMIT ? `\nCut. The user can see all of it with "belay workflow show ${workflow.id}".` : "";
  const quoted = result ? `\n<child-answer>\n${clip(result, ANSWER_LIMIT)}\n</child-answer>${cut}` : "";
  const summary = workflowSummary(workflow, `belay_workflow with resume "${workflow.id}"`, true);
  return `${workflowOpening(workflow)}\n${summary}${quoted}\n</workflow>`;
}

export function workflowList({ workflows, runs }: WorkflowIndex): string {
  const width = Math.max(0, ...workflows.map(({ name }) => name.length));
  const recent = runs.slice(-20).map((run) => `${run.id}  ${statusOf(run)}  ${run.name}`);
  const known = workflows.map(({ name, description }) => `${name.padEnd(width)}  ${description}`);
  return inert([...known, ...(recent.length ? ["", "Runs:", ...recent] : [])].join("\n"));
}
