import { DirectWork } from "../changes/direct-work.ts";
import type { Work } from "../changes/work.ts";
import { isWriter } from "../rights/capability.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";

const refuse = (): Promise<never> => Promise.reject(new Error("This child only reads."));
const READING: Work = { writeFile: refuse, commandStarting: refuse, commandEnded: refuse, save: async () => {} };

export function workFor(store: Store, record: RunRecord): Work {
  // A resume may have narrowed a writer's tools, and its earlier work still needs looking after.
  return isWriter(record.plan.tools) || record.changes.commits ? new DirectWork(store, record) : READING;
}
