// What the client in another extension and Belay say to each other over `pi.events`.
import type { ManageRequest, Step } from "../contract/manage.ts";
import type { Overview, Run } from "../contract/run.ts";

export const API_CHANNEL = "belay:api";
/** Goes up with each change that an older client or an older Belay would misread. */
export const API_VERSION = 1;

export type { Run };

export interface Progress extends Pick<Run, "id" | "name" | "status" | "reason" | "usage" | "changes" | "question"> {
  /** The running tool and its main argument. */
  call?: string;
  timeoutMs?: number;
}

export interface Outcome {
  /** False when the action did not work, as in a conflict, or when its run failed. */
  ok: boolean;
  /** The report that `belay_manage` would give. */
  text: string;
  runs: Run[];
  /** From `status`. */
  overview?: Overview;
  /** From `log`. */
  steps?: Step[];
  /** From `commit`. */
  branch?: string;
  commits?: { run: string; commit: string }[];
}

/** The part of Pi's `ExtensionContext` that says which session is calling. */
export interface Context {
  sessionManager: { getSessionId(): string };
}

export type Request =
  | { method: "launch"; tasks: unknown }
  | { method: "status"; since?: string }
  | { method: "manage"; request: ManageRequest; signal?: AbortSignal; onProgress?(progress: Progress): void };

/** Pi calls listeners at once, so Belay has filled this in by the time that `emit` returns. */
export interface Envelope {
  version: number;
  ctx: Context;
  request: Request;
  /** Belay's own version. These two version fields never change. */
  served?: number;
  reply?: Promise<Outcome>;
}
