import type { Run } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import { changesOf, warningsOf } from "./report.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

/** A run as a view shows it at this moment. Making one reads nothing from the disk. */
export interface LiveRun extends Pick<Run, "id" | "name" | "status" | "reason" | "usage" | "changes" | "warnings"> {
  /** The running tool and its main argument. */
  call?: string;
  question?: string;
  timeoutMs?: number;
}

export function liveRunOf(known: RunRecord, supervisor: Supervisor | undefined): LiveRun {
  const record = supervisor?.record ?? known;
  const { id, name, status, reason, usage, question, plan } = record;
  return {
    id,
    name,
    status,
    reason,
    usage: { ...usage, ms: supervisor?.elapsedMs ?? usage.ms },
    changes: changesOf(record),
    warnings: warningsOf(record),
    call: supervisor?.preparing ?? supervisor?.currentCall,
    question,
    timeoutMs: supervisor ? supervisor.deadlineMs : plan.timeoutMs,
  };
}
