// On Pi's start-up path: only names are checked here.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../text/plain.ts";
import type { guardHooks } from "./hooks.ts";

type Guards = ReturnType<typeof guardHooks>;

const LAUNCHERS = ["subagent", "subagent_launch", "Agent"];

export function registerGuards(pi: ExtensionAPI, sdk: { getAgentDir(): string }): void {
  const inTrellisChild = process.env.TRELLIS_SUBAGENT_CHILD === "1";
  let loading: Promise<Guards> | undefined;
  /** Pi blocks a call whose hook throws, and a guard's own failure is no reason to. */
  const guarded = async <T>(ctx: ExtensionContext, act: (guards: Guards) => Promise<T>): Promise<T | undefined> => {
    try {
      loading ??= import("./hooks.ts").then(({ guardHooks }) => guardHooks(pi, sdk.getAgentDir(), inTrellisChild));
      return await act(await loading);
    } catch (error) {
      ctx.ui.notify(`A guard of Belay's failed and was skipped: ${messageOf(error)}`, "warning");
      return undefined;
    }
  };
  pi.on("tool_call", (event, ctx) =>
    LAUNCHERS.includes(event.toolName) ? guarded(ctx, (guards) => guards.toolCall(event, ctx)) : undefined,
  );
  if (inTrellisChild) pi.on("turn_end", (event, ctx) => guarded(ctx, (guards) => guards.turnEnd(event, ctx)));
}
