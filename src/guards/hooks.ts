import { resolve } from "node:path";
import type {
  ExtensionAPI,
  ExtensionContext,
  ToolCallEvent,
  ToolCallEventResult,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { DEFAULT_SETTINGS, loadSettings, type Settings } from "../config/settings.ts";
import { inert, messageOf, quoted } from "../text/plain.ts";
import { objectIn } from "./foreign-files.ts";
import { customAgents } from "./subagents-agents.ts";
import { askToCheckpoint, dialectAmong, liftLimits } from "./timeouts.ts";
import { trellisAgentIn, turnBudget } from "./trellis.ts";

/** Connects the guards' rules to one Pi session. */
export class Guards {
  readonly #pi: ExtensionAPI;
  readonly #agentDir: string;
  readonly #inTrellisChild: boolean;
  #budget?: Promise<ReturnType<typeof turnBudget> | undefined>;
  #turns = 0;

  constructor(pi: ExtensionAPI, agentDir: string, inTrellisChild: boolean) {
    this.#pi = pi;
    this.#agentDir = agentDir;
    this.#inTrellisChild = inTrellisChild;
  }

  async toolCall({ toolName, input }: ToolCallEvent, ctx: ExtensionContext): Promise<ToolCallEventResult | undefined> {
    const on = await this.#switches(ctx);
    const misrouted = on.trellis && !this.#inTrellisChild && trellisAgentIn(input);
    if (misrouted) {
      const reason = `${quoted(misrouted)} is a Trellis agent, and "${toolName}" would start it without its task context. Call "trellis_subagent" instead.`;
      return { block: true, reason };
    }
    if (on.timeouts && toolName !== "Agent") this.#spareWriters(toolName, objectIn(input), ctx);
    return undefined;
  }

  async turnEnd({ toolResults }: TurnEndEvent, ctx: ExtensionContext): Promise<undefined> {
    // A turn without calls ends the run, and a message now would start it again.
    if (toolResults.length === 0) return;
    this.#budget ??= this.#switches(ctx).then((on) => (on.trellis ? turnBudget(this.#agentDir, ctx.cwd) : undefined));
    const budget = await this.#budget;
    if (!budget) return;
    const { maxTurns, graceTurns } = budget;
    if (++this.#turns === maxTurns) {
      const content = `You have used your turns, and this run ends after ${graceTurns} more. Wrap up now: leave the files consistent, then say what is done and what remains.`;
      this.#pi.sendMessage({ customType: "belay-trellis-guard", content, display: true }, { deliverAs: "steer" });
    }
    if (this.#turns >= maxTurns + graceTurns) ctx.abort();
  }

  #spareWriters(toolName: string, input: Record<string, unknown>, ctx: ExtensionContext): void {
    const dialect = dialectAmong(this.#pi.getAllTools());
    if (!dialect) return;
    const agents = customAgents({
      agentDir: this.#agentDir,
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

  async #switches(ctx: ExtensionContext): Promise<Settings["guards"]> {
    try {
      return (await loadSettings(this.#agentDir, undefined)).guards;
    } catch (error) {
      ctx.ui.notify(inert(`${messageOf(error)} Until then, Belay's guards are on.`), "warning");
      return DEFAULT_SETTINGS.guards;
    }
  }
}
