import type { Plan, RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import type { Driver } from "./driver.ts";
import { localDriver } from "./local/driver.ts";
import { remoteDriver } from "./remote/driver.ts";

export const driverOf = ({ remote }: Pick<Plan, "remote">): Driver => (remote ? remoteDriver : localDriver);

export const whereElse = (record: RunRecord): string | undefined => driverOf(record.plan).whereElse?.(record);

export const troubleOf = (record: RunRecord): string | undefined => driverOf(record.plan).troubleOf?.(record);

/** Whether a run's child goes on elsewhere, and no process here is watching it. */
export const isUnattended = (store: Store, record: RunRecord): boolean =>
  whereElse(record) !== undefined && store.ownerOf(record.id).state !== "alive";
