import { resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext, ToolCallEvent, TurnEndEvent } from "@earendil-works/pi-coding-agent";
import { DEFAULT_SETTINGS, loadSettings, type Settings } from "../config/settings.ts";
import { inert, messageOf, quoted } from "../text/plain.ts";
import { objectIn } from "./foreign-files.ts";
import { customAgents } from "./subagents-agents.ts";
import { askToCheckpoint, dialectAmong, liftLimits } from "./timeouts.ts";
import { trellisAgentIn, turnBudget } from "./trellis.ts";

async function enabledGuards(agentDir: string, ctx: ExtensionContext): Promise<Settings["guards"]> {
  try {
    return (await loadSettings(agentDir, undefined)).guards;
  } catch (error) {
    ctx.ui.notify(inert(`${messageOf(error)} Until then, Belay's guards are on.`), "warning");
    return DEFAULT_SETTINGS.guards;
  }
}

/** Connects the guards' rules to one Pi session. */
export function guardHooks(pi: ExtensionAPI, agentDir: string, inTrellisChild: boolean) {
  let reading: Promise<ReturnType<typeof turnBudget> | undefined> | undefined;
  let turns = 0;

  function liftWritersLimits(toolName: string, input: Record<string, unknown>, ctx: ExtensionContext): void {
    const dialect = dialectAmong(pi.getAllTools());
    if (!dialect) return;
    const agents = customAgents({
      agentDir,
      cwd: resolve(ctx.cwd, typeof input.cwd === "string" ? input.cwd : "."),
      scope: objectIn(input.options).agentScope ?? input.agentScope,
      recent: dialect === "options",
      trusted: ctx.isProjectTrusted(),
      provider: ctx.model?.provider,
    });
    const writes = (agent: unknown): boolean => typeof agent !== "string" || agents.get(agent)?.writes !== false;
    if (toolName === "subagent") liftLimits(input, dialect, writes);
    else if (writes(input.agent)) askToCheckpoint(input);
  }

  return {
    async toolCall({ toolName, input }: ToolCallEvent, ctx: ExtensionContext) {
      const on = await enabledGuards(agentDir, ctx);
      const misrouted = on.trellis && !inTrellisChild && trellisAgentIn(input);
      if (misrouted) {
        const reason = `${quoted(misrouted)} is a Trellis agent, and "${toolName}" would start it without its task context. Call "trellis_subagent" instead.`;
        return { block: true, reason };
      }
      if (on.timeouts && toolName !== "Agent") liftWritersLimits(toolName, objectIn(input), ctx);
      return undefined;
    },

    async turnEnd({ toolResults }: TurnEndEvent, ctx: ExtensionContext): Promise<undefined> {
      // A turn without calls ends the run, and a message now would start it again.
      if (toolResults.length === 0) return;
      reading ??= enabledGuards(agentDir, ctx).then((on) => (on.trellis ? turnBudget(agentDir, ctx.cwd) : undefined));
      const budget = await reading;
      if (!budget) return;
      const { maxTurns, graceTurns } = budget;
      if (++turns === maxTurns) {
        const content = `You have used your turns, and this run ends after ${graceTurns} more. Wrap up now: leave the files consistent, then say what is done and what remains.`;
        pi.sendMessage({ customType: "belay-trellis-guard", content, display: true }, { deliverAs: "steer" });
      }
      if (turns >= maxTurns + graceTurns) ctx.abort();
    },
  };
}
