// A run as a view shows it at this moment.

import { isActive, type Run, waitsForQuota } from "../contract/run.ts";
import { timeOf } from "../reports/words.ts";
import { isFinishing } from "../rules/lifecycle/state.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed } from "../text/plain.ts";
import { unlandedOf } from "./after/dependencies.ts";
import { changesOf, wakerOf, warningsOf } from "./report.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

export interface LiveRun extends Pick<Run, "id" | "name" | "status" | "reason" | "usage" | "changes" | "warnings"> {
  /** The running tool and its main argument. */
  call?: string;
  /** What it does or waits for, where its status does not say: "verifying", or "after X". */
  stage?: string;
  /** Set while it is paused and will go on by itself. */
  wakes?: boolean;
  /** How full the child's context is, from 0 to 1. */
  contextShare?: number;
  question?: string;
  timeoutMs?: number;
}

function dependencyStage(store: Store, record: RunRecord): string | undefined {
  const names = unlandedOf(store, record).map((id) => store.readAll([id])[0]?.name ?? id);
  return names.length ? `after ${listed(names, 3)}` : undefined;
}

function activeStage({ waitsToLand }: RunRecord, supervisor: Supervisor | undefined): string | undefined {
  if (supervisor?.isVerifying) return "verifying";
  // The record says this until the landing is over, so only the supervisor knows that the turn has come.
  if (waitsToLand) return supervisor ? "in the merge queue" : "in the merge queue, or landing";
  if (!supervisor) return undefined;
  const { phase, repairs, outcome } = supervisor;
  if (isFinishing(supervisor)) return phase === "landing" ? "landing" : "checking";
  if (phase === "halting") return outcome?.status === "paused" ? "pausing" : "stopping";
  if (phase === "saving") return "saving";
  return repairs.used ? `repair ${repairs.used} of ${repairs.allowed}` : undefined;
}

/** This reads the disk only for a run that waits for other runs or for quota. */
export function liveRunOf(store: Store, known: RunRecord, supervisor: Supervisor | undefined): LiveRun {
  const record = supervisor?.record ?? known;
  const { id, name, status, reason, usage, question, plan, retryAt } = record;
  const wakes = waitsForQuota(record) && wakerOf(store, record) !== undefined;
  const stageOf = (): string | undefined => {
    if (wakes) return `waiting for quota${retryAt ? ` until ${timeOf(retryAt)}` : ""}`;
    if (status === "queued" || reason === "blocked") return dependencyStage(store, record);
    return isActive(record) ? activeStage(record, supervisor) : undefined;
  };
  return {
    id,
    name,
    status,
    reason,
    usage: { ...usage, ms: supervisor?.elapsedMs ?? usage.ms },
    changes: changesOf(record),
    warnings: warningsOf(record),
    call: supervisor?.preparing ?? supervisor?.currentCall,
    stage: stageOf(),
    wakes,
    contextShare: supervisor?.contextShare,
    question,
    timeoutMs: supervisor ? supervisor.deadlineMs : plan.timeoutMs,
  };
}
