// What the launch boundary and the supervisor know of runs on other machines. `remote/` does the rest.

import type { Settings } from "../config/settings.ts";
import type { Remote } from "../contract/remote.ts";
import type { Outcome } from "../rules/lifecycle/state.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import type { Spend } from "./spend.ts";

/** What a stretch on a worker reports to the supervisor here. */
export interface RelayListener {
  /** The worker has the messages that the relay was given. */
  heard(): void;
  /** A message that came too late for the worker. */
  steer(text: string): void;
  spent(tokens: number, cost: number): void;
  currentCall?: string;
}

/** Stands where a child would, for a run whose child is on a worker. The worker's supervisor enforces its limits. */
export interface Relay {
  /** Sends the run out, unless it is out already. Without an outcome, it was cut short or left to go on alone. */
  run(text: string, listener: RelayListener): Promise<Outcome | undefined>;
  /** False if the run is not out, so that the caller must keep the message. */
  steer(text: string): boolean;
  /** "warn" is of the spend cap, and "cut" ends a pause's grace. */
  order(order: "warn" | "pause" | "cut"): void;
  /** Gives up on a run that cannot be taken back, and keeps what has come of it. */
  abandon(): Promise<void>;
  /** Stops watching, and lets the run go on. */
  leave(): void;
}

export interface RelayHome {
  store: Store;
  settings: Settings;
  /** What one remote run may spend before it must come back for more. */
  allowance(): Partial<Spend>;
  /** A worker knows skills by name, not by this machine's paths. */
  skillNames(files: readonly string[]): string[];
  /** Tells the user of something that holds runs up. */
  warn(text: string): void;
}

export interface Dispatcher {
  /** Refuses unless the server, a worker and the git remote all answer. */
  check(remote: Remote, cwd: string): Promise<void>;
  relay(record: RunRecord, remote: Remote, home: RelayHome): Relay;
}

/** Whether a run is with the workers, and no process here is watching it. */
export const isUnattended = (store: Store, { id, away }: RunRecord): boolean =>
  away !== undefined && store.ownerOf(id).state !== "alive";
