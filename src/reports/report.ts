// Reports for the parent's model. Everything that a child wrote is inert, capped and marked as the child's.

import { ANSWER_LIMIT, hasUnappliedWork, isActive, isKeptOut, type Report, type Run } from "../contract/run.ts";
import { clip, counted, inert, listed, oneLine } from "../text/plain.ts";
import { changesStateOf, dollars, statusOf, wakeText, warningLine, withItsEnd } from "./words.ts";

export const CALL_LIMIT = 48_000;
const CUT_NOTE_ROOM = 40;

/** A child's text cannot close its own quotation, or pass for another run's report. */
export function childText(text: string): string {
  return inert(text).replace(/<(?=\s*\/?\s*(run|child-answer|child-question)\b)/gi, "&lt;");
}

export function usageOf({ usage }: Run): string {
  const cost = usage.cost ? `, ${dollars(usage.cost)}` : "";
  const cached = usage.cachedTokens ? ` (${Math.round((100 * usage.cachedTokens) / usage.tokens)}% cached)` : "";
  return `${counted(usage.turns, "turn")}, ${counted(usage.tokens, "token")}${cached}${cost}, ${(usage.ms / 1000).toFixed(1)} s`;
}

export function changesOf(run: Run, most: number, landed: readonly string[] = []): string | undefined {
  const { changes } = run;
  if (changes.state === "none") return undefined;
  const rest = [...new Set(changes.files).difference(new Set(landed))];
  const inTree = landed.length ? `; landed: ${listed(landed, most)}` : "";
  return `${changesStateOf(run)}: ${listed(rest, most) || "only shared files"}${inTree}`;
}

function nextStep({ run, waker, rival }: Report): string | undefined {
  const { question } = run;
  if (waker) return "nothing: its result will be sent to you. Do not resume it unless the user asks";
  if (run.retryAt) return 'tell the user; "resume" after that time, or with another "model" if they want one';
  if (run.reason === "loop") return '"resume" with a message that says what to do differently';
  if (isActive(run))
    return question ? 'answer with "steer", then "wait"' : '"wait", or go on: its result will be sent to you';
  if (rival && run.status === "completed" && hasUnappliedWork(run))
    return `"diff" to review; then "undo" run ${rival} and "apply" this one, or "discard" it`;
  if (run.changes.state === "conflict")
    return '"diff" to see them; "resume" to have the child settle them, "apply" with "markers" to do it yourself, or "discard"';
  if (run.reason === "budget")
    return 'ask the user, then "resume". That renews its own "maxCost"; a cap in belay.json must be raised first';
  if (run.reason === "blocked")
    return 'get the runs that it comes after to land, and it goes on by itself; or "stop" it';
  if (run.status === "paused")
    return question ? '"resume" with the answer as its message' : '"resume" to go on; nothing is lost';
  if (run.reason === "verify" && run.changes.state === "held")
    return '"resume" with a hint; or, once the cause has gone, "apply", which verifies again';
  if (run.status === "failed") return '"resume" to try again';
  if (isKeptOut(run)) return 'ask the user where the changes belong; "apply" lands them on the checkout as it is';
  if (run.changes.state === "held") return '"diff" to review, then "apply" or "discard"';
  return run.changes.state === "applied" ? '"diff" to review, "undo" to take back' : undefined;
}

/** How a report that holds a run's answer begins. */
export const openingOf = (id: string): string => `<run id="${id}"`;

function heading(report: Report, room: number): string {
  const { run, notes } = report;
  const { question } = run;
  const failureRoom = Math.min(1500, Math.floor(room / 2));
  const facts = [
    isKeptOut(run) && `${run.changes.state.toUpperCase()}: its changes are not in the tree.`,
    `${run.name} (${run.agent}, ${run.mode}): ${statusOf(run)}; ${usageOf(run)}`,
    ...run.warnings.map((warning) => warningLine(warning, room > 2000 ? 600 : 100)),
    changesOf(run, 20) && `Changes ${changesOf(run, room > 2000 ? 20 : 3, report.landed)}`,
    ...run.evidence.map(
      ({ check, ok, detail }) =>
        !ok && check !== "verify" && !run.error?.includes(detail) && `UNPROVEN: ${oneLine(detail, 400)}`,
    ),
    wakeText(report),
    nextStep(report) && `Next (belay_manage): ${nextStep(report)}`,
    run.error && `Error: ${withItsEnd(run.error, failureRoom)}`,
    ...run.evidence.map(
      ({ check, ok, detail }) =>
        !ok && check === "verify" && !run.error?.includes(detail) && `Verify: ${withItsEnd(detail, failureRoom)}`,
    ),
    ...run.evidence.map(({ ok, detail }) => ok && `Verified: ${oneLine(detail, 300)}`),
    run.interrupted && `Cut short: ${run.interrupted}`,
    ...notes.map((note) => `Note: ${note}`),
  ];
  const asked = question ? `\n<child-question>${clip(childText(question), room / 2)}</child-question>` : "";
  const opening = `${openingOf(run.id)}>\n`;
  return opening + clip(childText(facts.filter(Boolean).join("\n")), room - opening.length - asked.length) + asked;
}

/** Shares `total` out so that short texts stay whole and long ones get equal parts. */
function share(lengths: readonly number[], total: number): number {
  let left = Math.max(0, total);
  const ascending = lengths.toSorted((a, b) => a - b);
  for (const [index, length] of ascending.entries()) {
    const fair = Math.floor(left / (ascending.length - index));
    if (length > fair) return fair;
    left -= length;
  }
  return Infinity;
}

const mayBeCut = ({ answer }: Run): boolean => answer.length >= ANSWER_LIMIT - 1;

function quotation(answer: string, room: number, isCut: boolean, file: string): string {
  const quoted = answer.trim() ? `\n<child-answer>\n${clip(answer, room)}\n</child-answer>` : "";
  return isCut || answer.length > room ? `${quoted}\nCut. The whole answer is in ${file}` : quoted;
}

/** The answer that `aside` gave to a side question for the run `id`. */
export function sideAnswer(id: string, aside: Run): string {
  const file = childText(aside.answerFile);
  return `Side answer from ${id}:${quotation(childText(aside.answer), ANSWER_LIMIT, mayBeCut(aside), file)}`;
}

/** The runs with their answers, in at most `limit` characters. */
export function fullReports(reports: readonly Report[], limit = CALL_LIMIT): string {
  const frame = "\n<child-answer>\n\n</child-answer>\n</run>\n".length + CUT_NOTE_ROOM;
  const half = Math.floor(limit / 2 / reports.length);
  const parts = reports.map((report) => {
    const file = clip(childText(report.run.answerFile), half);
    return {
      heading: heading(report, Math.min(half, 2 * half - frame - file.length)),
      answer: childText(report.run.answer),
      isCut: mayBeCut(report.run),
      file,
    };
  });
  const fixed = parts.reduce((sum, part) => sum + part.heading.length + part.file.length + frame, 0);
  const lengths = parts.map(({ answer }) => Math.min(answer.length, ANSWER_LIMIT));
  const each = Math.min(ANSWER_LIMIT, share(lengths, limit - fixed));
  const blocks = parts.map(
    ({ heading, answer, isCut, file }) => `${heading}${quotation(answer, each, isCut, file)}\n</run>`,
  );
  return blocks.join("\n");
}

/** One line a run, without answers. */
export function briefReports(reports: readonly Report[]): string {
  const line = (report: Report): string => {
    const { run } = report;
    const parts = [
      `${run.id} ${run.name}: ${statusOf(run)}`,
      run.question && "has a question",
      run.status === "completed" && run.evidence.some(({ ok }) => !ok) && "unproven",
      run.warnings.length > 0 && `warnings: ${run.warnings.map(({ code }) => code).join(", ")}`,
      changesOf(run, 3) && `changes ${changesOf(run, 3, report.landed)}`,
    ];
    return clip(childText(parts.filter(Boolean).join("; ")), 400);
  };
  const shown = reports.slice(-100);
  const more = reports.length > shown.length ? [`(${reports.length - shown.length} older runs are not shown)`] : [];
  return [...more, ...shown.map(line)].join("\n");
}
