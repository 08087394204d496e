// Does what a mention asks, and tells the parent that the user did it.

import type { ExtensionAPI, ExtensionContext, InputEvent } from "@earendil-works/pi-coding-agent";
import { Refusal } from "../../contract/refusal.ts";
import { isActive } from "../../contract/run.ts";
import { readTask } from "../../contract/task.ts";
import { childText } from "../../reports/report.ts";
import { summary } from "../../reports/terminal.ts";
import { statusOf } from "../../reports/words.ts";
import type { RunHandle } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { clip, oneLine } from "../../text/plain.ts";
import type { Reporting } from "../extension/delivery.ts";
import { perform } from "../slash/slash.ts";
import { stepHint } from "../slash/step-hint.ts";
import type { PendingCommand, SlashContext, Started } from "../slash/subcommand.ts";
import { NOTE_TYPE, type NoteDetails } from "./note.ts";
import type { Mention } from "./syntax.ts";
import { knownTo, type Target, targetOf } from "./target.ts";

const MOST_QUOTED = 2000;

interface Sent {
  did: "Started" | "Resumed" | "Steered" | "Answered";
  record: RunRecord;
  /** Set if the mention has set it to work. */
  run?: RunHandle;
}

async function send(target: Target, { runs, delivery, signal }: SlashContext): Promise<Sent> {
  const { text } = target;
  if ("agent" in target) {
    if (!text) throw new Refusal(`Write a task for ${oneLine(target.agent, 80)} after its name.`);
    const [run] = (await runs.start([readTask({ agent: target.agent, task: text })], { signal })) as [RunHandle];
    delivery.oweWithoutTurn(run.record.id);
    return { did: "Started", record: run.record, run };
  }
  // A run whose process has died looks active until then.
  await runs.recover();
  const record = runs.find(target.record.id);
  const { id, question } = record;
  if (!text) throw new Refusal(`Run ${id} is ${statusOf(record)}. Write a message for it after its name.`);
  const action = isActive(record) ? "steer" : "resume";
  const isParents = action === "steer" && runs.session.has(id);
  const { run, done } = await runs.begin(id, { action, message: text, surface: "slash" }, { signal });
  const result = run ? undefined : await done;
  if (result && !result.ok) throw new Refusal(result.message);
  // The parent may be waiting for a run that the user only steers, so that result comes as it would have.
  if (!isParents) delivery.oweWithoutTurn(id);
  return { did: question ? "Answered" : action === "resume" ? "Resumed" : "Steered", record, run };
}

function noteForParent({ did, record: { id, name, plan } }: Sent, text: string): string {
  const what = `${did.toLowerCase()} run ${id} (${oneLine(name, 40)}, agent ${oneLine(plan.agent, 80)})`;
  return childText(
    `[Belay] The user ${what} directly. These words were for that child, and ask nothing of you:\n${clip(text, MOST_QUOTED)}`,
  );
}

/** False if the prompt names no agent or run, and so is the model's. */
export async function sendMention(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { text: typed, images }: InputEvent,
  mention: Mention,
  context: Reporting & { pending: PendingCommand[] },
): Promise<boolean> {
  const finding = knownTo(context.runs).then((known) => targetOf(mention, known));
  // If the agents cannot be read, the text may be a mention. It is refused below, with the reason.
  if (!(await finding.catch(() => true))) return false;

  const work = async (slash: SlashContext): Promise<Started | undefined> => {
    const target = (await finding) as Target;
    if (images?.length) throw new Refusal("A child takes only text. Save the image in the project, and give its path.");
    const sent = await send(target, slash);
    const { did, record, run } = sent;
    const hint = did === "Resumed" ? stepHint(slash.runs, record) : "";
    const outcome = `${did} "${oneLine(record.name, 40)}" (${oneLine(record.plan.agent, 80)}).${hint} To say more: @${record.id}`;
    const details: NoteDetails = { typed, outcome };
    const content = noteForParent(sent, target.text);
    pi.sendMessage({ customType: NOTE_TYPE, content, display: true, details }, { triggerTurn: false });
    // While the parent works, the note and the result wait for it. The user should not have to.
    const sayMeanwhile = (text: string): void => void (ctx.isIdle() || slash.say(text));
    sayMeanwhile(outcome);
    const sayEnd = ({ record }: RunHandle): void => {
      if (!slash.runs.session.isClosed) sayMeanwhile(summary(slash.runs.report(record), "slash"));
    };
    return run && { goesOn: true, ended: run.settled.then(() => sayEnd(run)) };
  };
  const giveBack = (error: unknown): never => {
    if (context.runs.session.isClosed) throw error;
    // Pi has trimmed the space after a bare name, and the user may have typed more meanwhile.
    const lines = [mention.text ? typed : `${typed.trimEnd()} `, ctx.ui.getEditorText()];
    ctx.ui.setEditorText(lines.filter(Boolean).join("\n"));
    throw error;
  };
  await perform(ctx, context, { text: typed, mayTakeLong: true }, (slash) => work(slash).catch(giveBack));
  return true;
}
