// On Pi's start-up path. Until there is a schedule, all that it does is look for one.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { DEPTH_MARKER } from "../../drivers/child.ts";
import { hasSchedules } from "../../store/layout.ts";
import { inert, messageOf } from "../../text/plain.ts";

/** Looking, rather than one long timer, also notices another process's schedule and a machine that has slept. */
const LOOK_MS = 2000;

/** Calls `fire` for each schedule of this folder that falls due, in a Pi that stays open. */
export function watchSchedules(
  pi: ExtensionAPI,
  agentDir: () => string,
  fire: (id: string, ctx: ExtensionContext) => Promise<void>,
): void {
  let timer: NodeJS.Timeout | undefined;
  const told = new Set<string>();
  const look = async (ctx: ExtensionContext): Promise<void> => {
    if (!hasSchedules(agentDir())) return;
    const { ScheduleStore } = await import("../../store/schedules.ts");
    if (!timer) return;
    const due = new ScheduleStore(agentDir()).due().filter(({ cwd }) => cwd === ctx.cwd);
    await Promise.all(due.map(({ id }) => fire(id, ctx)));
  };
  const stop = (): void => {
    clearInterval(timer);
    timer = undefined;
  };
  const tellOnce = (ctx: ExtensionContext, problem: string): void => {
    try {
      if (!told.has(problem)) ctx.ui.notify(inert(`Belay could not fire a schedule: ${problem}`), "warning");
      told.add(problem);
    } catch {
      // The session is gone.
      stop();
    }
  };
  pi.on("session_start", (_event, ctx) => {
    stop();
    if (ctx.mode === "print" || ctx.mode === "json" || process.env[DEPTH_MARKER]) return;
    timer = setInterval(() => look(ctx).catch((error: unknown) => tellOnce(ctx, messageOf(error))), LOOK_MS).unref();
  });
  pi.on("session_shutdown", stop);
}
