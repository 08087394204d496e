import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Refusal } from "../../contract/refusal.ts";
import { readTask } from "../../contract/task.ts";
import { tryVerify } from "../../doctor/verify-trial.ts";
import type { Tui } from "../../pi/host.ts";
import { withCommandNote } from "../../reports/command.ts";
import { findingList } from "../../reports/setup.ts";
import { workflowList, workflowSummary } from "../../reports/workflow.ts";
import { inert, messageOf, oneLine } from "../../text/plain.ts";
import { describeWorkflows } from "../../workflows/start.ts";
import { AUDIT_USAGE, showAudit } from "../extension/audit.ts";
import type { Reporting } from "../extension/delivery.ts";
import { workflowInBackground } from "../tool/workflow-calls.ts";
import { openLiveView } from "../tui/view.ts";
import { RUN_COMMANDS, whenSettled } from "./run-commands.ts";
import { SCHEDULE_USAGE, scheduleCommand } from "./schedule-calls.ts";
import {
  cancellable,
  type PendingCommand,
  type SlashContext,
  type Started,
  type Subcommand,
  splitWord,
} from "./subcommand.ts";

export const SUBCOMMANDS: Record<string, Subcommand> = {
  run: {
    usage: "run AGENT TASK",
    async run(rest, context) {
      const [agent, typed] = splitWord(rest);
      const [option = "", after] = /^\s*--after[\s=]+(\S+)\s*/.exec(typed) ?? [];
      const task = readTask({ agent, after, task: typed.slice(option.length) });
      const [run] = await context.runs.start([task], { signal: context.signal });
      context.say(`Started ${run?.record.id}.`);
      return run && whenSettled(run, context);
    },
  },
  ...RUN_COMMANDS,
  cancel: {
    usage: "cancel",
    async run(rest, { pending, say }) {
      if (rest.trim()) throw new Refusal("Usage: /belay cancel");
      const newest = pending.at(-1);
      if (!newest) throw new Refusal("No /belay command is at work.");
      say(`Cancelling "${oneLine(newest.text, 60)}".`);
      newest.cancel();
    },
  },
  audit: {
    usage: AUDIT_USAGE,
    run: async (rest, { runs, say }) => void say(showAudit(runs.store.agentDir, runs.cwd, rest.trim())),
  },
  doctor: {
    usage: "doctor --verify COMMAND",
    async run(rest, { runs, signal, say }) {
      const [flag, line] = splitWord(rest);
      // Quotes around the whole command are a habit from the shell, where they are needed.
      const command = line.trim().replace(/^(["'])((?:(?!\1).)*)\1$/s, "$2");
      if (flag !== "--verify" || !command)
        throw new Refusal(`Usage: /belay ${this.usage}. For the other checks, run "belay doctor" in a shell.`);
      const inCheckout = await runs.session.parent.confirm(
        "Run it in the checkout too? It may change files there.",
        inert(command),
      );
      say("Trying it in a fresh view.");
      return { ended: tryVerify(runs, { command, inCheckout }, signal).then((findings) => say(findingList(findings))) };
    },
  },
  schedule: {
    usage: SCHEDULE_USAGE,
    run: async (rest, { runs, say }) => void say(await scheduleCommand(runs, ...splitWord(rest))),
  },
  workflow: {
    usage: "workflow ls | run NAME [INPUT] | resume ID [--keep]",
    async run(rest, { runs, delivery, signal, say }) {
      const [verb, args] = splitWord(rest);
      if (!verb || verb === "ls") return void say(workflowList(describeWorkflows(runs)));
      const [name, input] = splitWord(verb === "run" || verb === "resume" ? args : rest);
      if (!name || (verb === "resume" && input && input.trim() !== "--keep"))
        throw new Refusal(`Usage: /belay ${this.usage}`);
      const request = verb === "resume" ? { resume: name, keep: Boolean(input) } : { name, input: input || undefined };
      const { id, ended } = await workflowInBackground({ runs, delivery }, request, { signal });
      say(`Started workflow run ${id}.`);
      return { ended: ended.then((workflow) => say(workflowSummary(workflow, `/belay workflow resume ${id}`))) };
    },
  },
};

/** Shows text to the user, and not to the model. */
function voiceOf(ctx: ExtensionContext, { runs }: Reporting): Record<"say" | "fail", (what: unknown) => undefined> {
  const show = (message: string, type: "info" | "error"): undefined => {
    if (runs.session.isClosed) return;
    const shown = withCommandNote(inert(message));
    if (ctx.hasUI) ctx.ui.notify(shown, type);
    else console.error(shown);
  };
  return { say: (text) => show(String(text), "info"), fail: (error) => show(messageOf(error), "error") };
}

/** Does what the user typed. With a UI it returns at once; in print mode it waits, since Pi exits when it returns. */
export async function perform(
  ctx: ExtensionContext,
  { pending, ...context }: Reporting & { pending: PendingCommand[] },
  { text, mayTakeLong }: { text: string; mayTakeLong: boolean },
  work: (context: SlashContext) => Promise<Started | undefined>,
): Promise<void> {
  const { say, fail } = voiceOf(ctx, context);
  const confirm = async (title: string, message: string): Promise<boolean> =>
    !ctx.hasUI || ctx.ui.confirm(title, message);
  const earlier = [...pending];
  const begun = Promise.withResolvers<void>();
  const ended = cancellable(pending, { text }, async (signal) => {
    const started = await work({ ...context, signal, pending: earlier, say, fail, confirm });
    if (started) begun.resolve();
    if (!started?.goesOn) await started?.ended;
    return started;
  })
    .then((started) => started?.ended)
    .catch(fail);
  if (!ctx.hasUI) await ended;
  // Pi's terminal takes no "/belay cancel" while a command is awaited, and a command on a run may take minutes.
  else if (ctx.mode !== "tui" || !mayTakeLong) await Promise.race([begun.promise, ended]);
}

export async function slashCommand(
  text: string,
  ctx: ExtensionCommandContext,
  context: Reporting & { tui: Tui; pending: PendingCommand[] },
): Promise<void> {
  const { say, fail } = voiceOf(ctx, context);
  const [name, rest] = splitWord(text);
  if (!name) return openLiveView(ctx, { ...context, say }).catch(fail);
  const usage = Object.values(SUBCOMMANDS).map((subcommand) => `/belay ${subcommand.usage}`);
  const subcommand = Object.hasOwn(SUBCOMMANDS, name) && SUBCOMMANDS[name];
  if (!subcommand) return (name === "help" ? say : fail)(usage.join("\n"));
  return perform(ctx, context, { text, mayTakeLong: Boolean(subcommand.fits) }, (slash) => subcommand.run(rest, slash));
}
