// Apart from the store, because Pi's start-up looks here to see whether the rest has to load at all.
import { hash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

export const stateFolder = (agentDir: string): string => join(agentDir, "belay");
export const claimsFolder = (state: string): string => join(state, "claims");
export const schedulesFolder = (state: string): string => join(state, "schedules");
export const waitingFolder = (state: string): string => join(state, "waiting");
/** The empty file that marks a run as waiting in a project. */
export const waitingMark = (state: string, project: string, id: string): string =>
  join(waitingFolder(state), `${hash("sha256", project).slice(0, 16)}-${id}`);
export const sessionIndex = (state: string, session: string): string =>
  join(state, "sessions", `${encodeURIComponent(session)}.jsonl`);

const hasEntries = (folder: string): boolean => existsSync(folder) && readdirSync(folder).length > 0;

/** Whether a run may have crashed, or the session may be owed a result. */
export function needsAttention(agentDir: string, session: string): boolean {
  const state = stateFolder(agentDir);
  return existsSync(sessionIndex(state, session)) || hasEntries(claimsFolder(state));
}

/** Whether a run of any project may be paused or held. */
export const hasWaiting = (agentDir: string): boolean => hasEntries(waitingFolder(stateFolder(agentDir)));

export const hasSchedules = (agentDir: string): boolean => hasEntries(schedulesFolder(stateFolder(agentDir)));
