// All that passes through Temporal: ids and numbers. Everything else travels in git.
import type { Usage } from "../../contract/run.ts";

/** Names one stretch of a run, from its launch or a resume to its next result. */
export interface Ticket {
  run: string;
  stretch: string;
}

/** A heartbeat: the last checkpoint that was pushed, and the usage at this moment. */
export interface Heartbeat {
  commit: string;
  usage: Usage;
}

/** Signals. "steer" says that the run's messages in git have changed, and "cut" ends a pause's grace. */
export type Order = "steer" | "warn" | "pause" | "cut";

export interface Activities {
  visit(ticket: Ticket): Promise<void>;
}
