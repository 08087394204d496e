// What the user is told and asked when they leave a session whose children are at work.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readHead } from "../../git/refs.ts";
import { pausedNotice } from "../../reports/terminal.ts";
import type { Runs } from "../../runs/service.ts";
import { subjectOf } from "../../schedules/due-wakes.ts";
import type { RunRecord } from "../../store/record.ts";
import type { WorkflowRecord } from "../../store/workflows.ts";
import { attempt, counted, messageOf } from "../../text/plain.ts";

/** The user may have walked away already. */
const ANSWER_MS = 10_000;

/** The ids of the session's runs and workflows that are at work here, or that this process would wake. */
export function atWork({ store, session }: Runs): string[] {
  const runs = session.supervisors().flatMap(({ record }) => (record.workflow || record.asideOf ? [] : record.id));
  const workflows = store.workflowsOfSession(session.parent.session);
  const wakes = store.wakes.all().filter((wake) => wake.session === session.parent.session && !wake.obstacle);
  const running = workflows.filter((id) => attempt(() => store.workflows.read(id))?.status === "running");
  return [...new Set([...runs, ...running, ...wakes.map(({ id }) => id)])];
}

/** On a quit, Pi has closed its own screen and given the terminal back. After a signal it has not, and nothing is asked. */
async function askOnTerminal(question: string): Promise<boolean> {
  const { stdin: input, stderr: output } = process;
  if (!input.isTTY || input.isRaw || !output.isTTY) return false;
  output.write(`${question} [y/N, ${ANSWER_MS / 1000} s] `);
  input.setRawMode(true).resume();
  const [key = ""] = await once(input, "data", { signal: AbortSignal.timeout(ANSWER_MS) }).catch(() => []);
  const isYes = /^y/i.test(String(key));
  output.write(isYes ? "yes\r\n" : "no\r\n");
  // An Enter that follows the key is not for the user's shell.
  if (isYes) await sleep(300);
  input.setRawMode(false).pause();
  return isYes;
}

/** Hands paused work to a Pi of its own, under this session's caps, rights and hooks. Returns what to tell the user. */
async function keepGoing(runs: Runs, paused: readonly (RunRecord | WorkflowRecord)[]): Promise<string> {
  const { store, session } = runs;
  try {
    const launcher = await runs.launcher();
    for (const subject of paused) {
      const { id } = subject;
      const branch =
        store.wakes.read(id)?.branch ?? readHead("plan" in subject ? subject.plan.project : subject.project);
      session.leaveWake(launcher, { id, branch, afterShutdown: true });
    }
    const refused = (await runs.detachWaker()).flatMap(({ id, obstacle }) => (obstacle ? `${id}: ${obstacle}` : []));
    const going = paused.length - refused.length;
    return [
      ...refused,
      ...(going ? [`Belay keeps ${counted(going, "run")} going. "belay status" shows how they stand.`] : []),
    ].join("\n");
  } catch (error) {
    for (const { id, reason } of paused) if (reason !== "quota") store.wakes.remove(id);
    return `They stay paused: ${messageOf(error)}`;
  }
}

/** Call once the session is closed. `ids` are what `atWork` gave before. */
export async function afterLeaving(
  runs: Runs,
  ctx: ExtensionContext,
  { ids, reason }: { ids: readonly string[]; reason: string },
  tell: (text: string) => void,
): Promise<void> {
  const paused = ids.flatMap((id) => subjectOf(runs.store, id) ?? []).filter(({ status }) => status === "paused");
  if (!paused.length) return;
  const isQuitting = reason === "quit";
  tell(pausedNotice(paused, isQuitting ? "cli" : "slash"));
  // With no one to answer it, a child would go on without its answer.
  const able = paused.filter((subject) => !("question" in subject && subject.question));
  if (ctx.mode !== "tui" || reason === "reload" || !able.length) return;
  const question = `Keep ${counted(able.length, "run")} going in the background?`;
  const wanted = await (isQuitting
    ? askOnTerminal(question)
    : ctx.ui.confirm(question, "With no answer, the work stays paused.", { timeout: ANSWER_MS }));
  if (wanted) tell(await keepGoing(runs, able));
}
