// The verbs that are about a run's steps.

import { retry } from "../launch/launch.ts";
import { logOf } from "../steps/steps.ts";
import { type Begun, type Result, requireSession, type VerbCall } from "./call.ts";
import { asResult, awaiting } from "./child.ts";

export async function logRun({ store, record }: VerbCall): Promise<Result> {
  const { steps, notice } = await logOf(store, record);
  return { ok: true, message: notice, record, steps };
}

export async function retryRun(call: VerbCall): Promise<Begun> {
  const run = await retry(requireSession(call.session), call.record.id, call.verb, call.caller);
  return awaiting(call, run, () => asResult(run.record));
}
