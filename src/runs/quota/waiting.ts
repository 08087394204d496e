// A run that may wait for a usage limit is paused, and a wake is left for it. `schedules/waker.ts` takes that up.

import { systemClock } from "../../base/clock.ts";
import { isIsolated } from "../../contract/run.ts";
import type { Spend } from "../../rules/budget.ts";
import type { Outcome } from "../../rules/lifecycle/state.ts";
import { canWrite } from "../../rules/rights/capability.ts";
import type { Lease } from "../../store/lease.ts";
import type { Plan } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import type { Wake } from "../../store/wakes.ts";
import { succeeds } from "../../text/plain.ts";
import type { Launcher } from "../launch/launcher.ts";

/** The extensions that guard a child, apart from Belay and from those that are part of Pi. */
export const hooksOf = ({ parent }: Pick<Launcher, "parent">): string[] =>
  parent
    .extensions()
    .filter(
      ({ path, hasHooks, tools }) => hasHooks && !path.startsWith("builtin:") && !tools.includes("belay_delegate"),
    )
    .map(({ path }) => path);

/** Stores the terms that hold for a run or a workflow now. If it has a wake already, that one's terms stand. */
export function leaveWake(
  store: Store,
  launcher: Launcher,
  inherited: Spend,
  own: Partial<Wake> & { id: string },
): void {
  const { parent, isTrusted: trusted } = launcher;
  const ceiling = { ...launcher.tools(), trusted };
  const terms = { createdAt: Date.now(), session: parent.session, cwd: parent.cwd, ceiling, hooks: hooksOf(launcher) };
  store.wakes.write({ ...terms, inherited, ...store.wakes.read(own.id), ...own });
}

/** Pauses a run that has failed at a usage limit, if it may wait until then. `leave` stores its wake. */
export function waitOrFail(lease: Lease, outcome: Outcome, settingMs: number, leave: () => void): Outcome {
  const { plan, asideOf, workflow, quotaWaitedMs = 0 } = lease.record;
  const allowedMs = plan.quotaWaitMs ?? settingMs;
  if (outcome.status !== "failed" || !outcome.limit || !allowedMs || asideOf) return outcome;
  const waitedMs = quotaWaitedMs + Math.max(0, outcome.limit.retryAt - systemClock.wallTime());
  if (waitedMs > allowedMs)
    return {
      ...outcome,
      error: `${outcome.error}\nWaiting for this limit would take longer than "quotaWaitMs" or --wait-for-quota allows. To wait, resume it with a longer time.`,
    };
  // A step is woken by its workflow.
  if (!workflow && !succeeds(leave)) return outcome;
  lease.set({ quotaWaitedMs: waitedMs });
  return { ...outcome, status: "paused", reason: "quota" };
}

/** Whether a child would go on writing on whatever branch the checkout then has. */
export const worksInPlace = (plan: Plan): boolean => canWrite(plan) && !isIsolated(plan.mode);
