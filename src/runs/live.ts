import type { Run } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import type { Fleet } from "./fleet.ts";

/** A run as a view shows it at this moment. Making one reads nothing from the disk. */
export interface LiveRun extends Pick<Run, "id" | "name" | "status" | "reason" | "usage" | "changes"> {
  /** The running tool and its main argument. */
  call?: string;
  question?: string;
  timeoutMs?: number;
}

export function liveRunOf(fleet: Fleet, known: RunRecord): LiveRun {
  const supervisor = fleet.supervisorOf(known.id);
  const { id, name, status, reason, usage, changes, question, plan } = supervisor?.record ?? known;
  return {
    id,
    name,
    status,
    reason,
    usage: { ...usage, ms: supervisor?.elapsedMs ?? usage.ms },
    changes: { state: changes.state, files: changes.files },
    call: supervisor?.currentCall,
    question,
    timeoutMs: supervisor ? supervisor.deadlineMs : plan.timeoutMs,
  };
}
