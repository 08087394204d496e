import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { Refusal } from "../../contract/refusal.ts";
import { readTask } from "../../contract/task.ts";
import type { Tui } from "../../pi/host.ts";
import { findingList } from "../../reports/setup.ts";
import { workflowList, workflowSummary } from "../../reports/workflow.ts";
import { launch } from "../../runs/launch/launch.ts";
import { inert, messageOf } from "../../text/plain.ts";
import { describeWorkflows } from "../../workflows/start.ts";
import { AUDIT_USAGE, showAudit } from "../extension/audit.ts";
import { openFleet } from "../tui/open.ts";
import { RUN_COMMANDS, whenSettled } from "./run-commands.ts";
import { SCHEDULE_USAGE, scheduleCommand } from "./schedule-calls.ts";
import { type SlashContext, type Subcommand, splitWord } from "./subcommand.ts";

export const SUBCOMMANDS: Record<string, Subcommand> = {
  run: {
    usage: "run AGENT TASK",
    async run(rest, context) {
      const [agent, task] = splitWord(rest);
      const [supervisor] = await launch(context.fleet, { tasks: [readTask({ agent, task })] });
      context.say(`Started ${supervisor?.record.id}.`);
      return whenSettled(supervisor, context);
    },
  },
  ...RUN_COMMANDS,
  audit: {
    usage: AUDIT_USAGE,
    run: async (rest, { fleet, say }) => void say(showAudit(fleet.store.agentDir, fleet.parent.cwd, rest.trim())),
  },
  doctor: {
    usage: "doctor --verify COMMAND",
    async run(rest, { fleet, say }) {
      const [flag, line] = splitWord(rest);
      // Quotes around the whole command are a habit from the shell, where they are needed.
      const command = line.trim().replace(/^(["'])((?:(?!\1).)*)\1$/s, "$2");
      if (flag !== "--verify" || !command)
        throw new Refusal(`Usage: /belay ${this.usage}. For the other checks, run "belay doctor" in a shell.`);
      const { tryVerify } = await import("../../doctor/verify-trial.ts");
      const inCheckout = await fleet.parent.confirm(
        "Run it in the checkout too? It may change files there.",
        inert(command),
      );
      say("Trying it in a fresh view.");
      return { ended: tryVerify(fleet, { command, inCheckout }).then((findings) => say(findingList(findings))) };
    },
  },
  schedule: {
    usage: SCHEDULE_USAGE,
    run: async (rest, { fleet, packageRoot, say }) =>
      void say(await scheduleCommand(fleet, packageRoot, ...splitWord(rest))),
  },
  workflow: {
    usage: "workflow ls | run NAME [INPUT] | resume ID [--keep]",
    async run(rest, { fleet, workflows, packageRoot, say }) {
      const [verb, args] = splitWord(rest);
      if (!verb || verb === "ls") return void say(workflowList(describeWorkflows(fleet, packageRoot)));
      const [name, input] = splitWord(verb === "run" || verb === "resume" ? args : rest);
      if (!name || (verb === "resume" && input && input.trim() !== "--keep"))
        throw new Refusal(`Usage: /belay ${this.usage}`);
      const request = verb === "resume" ? { resume: name, keep: Boolean(input) } : { name, input: input || undefined };
      const { id, ended } = await workflows.inBackground(request, false);
      say(`Started workflow run ${id}.`);
      return { ended: ended.then((workflow) => say(workflowSummary(workflow, `/belay workflow resume ${id}`))) };
    },
  },
};

/** `/belay`. With a UI it returns at once; in print mode it waits, since Pi exits when it returns. */
export async function slashCommand(
  text: string,
  ctx: ExtensionCommandContext,
  context: Omit<SlashContext, "say" | "confirm"> & { tui: Tui },
): Promise<void> {
  const show = (message: string, type: "info" | "error"): void => {
    if (context.fleet.isClosed) return;
    if (ctx.hasUI) ctx.ui.notify(inert(message), type);
    else console.error(inert(message));
  };
  const [name, rest] = splitWord(text);
  try {
    if (!name) return await openFleet(ctx, context, (message) => show(message, "info"));
    const usage = Object.values(SUBCOMMANDS).map((subcommand) => `/belay ${subcommand.usage}`);
    if (!Object.hasOwn(SUBCOMMANDS, name)) return show(usage.join("\n"), name === "help" ? "info" : "error");
    const started = await SUBCOMMANDS[name]?.run(rest, {
      ...context,
      say: (message) => show(message, "info"),
      confirm: async (title, message) => !ctx.hasUI || ctx.ui.confirm(title, message),
    });
    const ended = started?.ended?.catch((error: unknown) => show(messageOf(error), "error"));
    if (!ctx.hasUI) await ended;
  } catch (error) {
    show(messageOf(error), "error");
  }
}
