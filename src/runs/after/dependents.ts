// Each dependent has a file in `dependents/`, so that what they wait for is found without reading every run.

import { rmSync } from "node:fs";
import { basename, join } from "node:path";
import { namesIn } from "../../base/files.ts";
import { fields, optional } from "../../base/shape.ts";
import { type Kind, readStored, writeStored } from "../../base/stored.ts";
import type { Ceiling } from "../../contract/schedule.ts";
import type { RunRecord } from "../../store/record.ts";
import { isCeiling } from "../../store/schedules.ts";
import type { Store } from "../../store/store.ts";

interface Dependent {
  /** Set if a schedule launched it. When it goes on by itself, it has no more rights than it had then. */
  ceiling?: Ceiling;
}

const DEPENDENT: Kind<Dependent> = {
  name: "dependent",
  format: 1,
  shape: fields<Dependent>({ ceiling: optional(isCeiling) }),
};

const fileOf = (store: Store, id: string): string => join(store.folder, "dependents", `${id}.json`);
const idsIn = (store: Store): string[] =>
  namesIn(join(store.folder, "dependents")).flatMap((name) => (name.endsWith(".json") ? basename(name, ".json") : []));
const stillWaits = ({ after, status }: RunRecord): boolean => after !== undefined && status !== "stopped";

export function addDependent(store: Store, id: string, ceiling: Ceiling | undefined): void {
  writeStored(DEPENDENT, fileOf(store, id), { ceiling });
}

export const ceilingOfDependent = (store: Store, id: string): Ceiling | undefined =>
  readStored(DEPENDENT, fileOf(store, id))?.ceiling;

/** The runs that some dependent, of any session, has yet to start from. */
export function awaitedRuns(store: Store): Set<string> {
  return new Set(store.readAll(idsIn(store)).flatMap((record) => (stillWaits(record) && record.after) || []));
}

/** Removes the file of a run that has started, or never will. A claimed run may be about to be stored. */
export function dropSpentDependent(store: Store, name: string): void {
  const id = basename(name, ".json");
  if (store.ownerOf(id).state !== "free") return;
  const record = store.read(id);
  if (!record || !stillWaits(record)) rmSync(fileOf(store, id), { force: true });
}
