// What can be done to a run. The tool, the slash command, the CLI, the API and the live view all come through here.

import type { VerbName } from "../../contract/manage.ts";
import { hasUnappliedWork, isActive, waitsForQuota } from "../../contract/run.ts";
import { canApply, canUndo } from "../../rules/lifecycle/changes.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Begun, Result, VerbCall } from "./call.ts";
import { applyRun, discardRun, stopIdleRun, undoRun } from "./changes.ts";
import { askRun, diffOf, giveOrder, pauseRun, resumeRun, statusOfRun, waitForRun } from "./child.ts";
import { logRun, retryRun } from "./steps.ts";

interface VerbEntry {
  /** Whether it is worth offering for the run as it stands. The verb itself decides whether it can be done. */
  suits(record: RunRecord): boolean;
  perform(call: VerbCall): Promise<Result | Begun>;
}

const canGoOn = (record: RunRecord): boolean => !isActive(record) && record.status !== "stopped";

const hasSteps = ({ usage, retryOf }: RunRecord): boolean => usage.turns + usage.toolCalls > 0 || Boolean(retryOf);

export const VERBS: Record<VerbName, VerbEntry> = {
  status: { suits: () => true, perform: statusOfRun },
  diff: { suits: ({ changes }) => changes.state !== "none", perform: diffOf },
  wait: { suits: isActive, perform: waitForRun },
  steer: { suits: isActive, perform: (call) => giveOrder(call, { action: "steer", message: call.verb.message ?? "" }) },
  pause: { suits: (record) => isActive(record) || waitsForQuota(record), perform: pauseRun },
  resume: { suits: canGoOn, perform: resumeRun },
  ask: { suits: canGoOn, perform: askRun },
  stop: {
    suits: ({ status }) => status !== "stopped",
    perform: (call) => (isActive(call.record) ? giveOrder(call, { action: "stop" }) : stopIdleRun(call)),
  },
  apply: { suits: (record) => !isActive(record) && canApply(record.changes), perform: applyRun },
  undo: { suits: (record) => !isActive(record) && canUndo(record.changes, false), perform: undoRun },
  discard: { suits: (record) => !isActive(record) && hasUnappliedWork(record), perform: discardRun },
  log: { suits: hasSteps, perform: logRun },
  retry: { suits: (record) => !isActive(record) && hasSteps(record), perform: retryRun },
};

export const suits = (action: VerbName, record: RunRecord): boolean => VERBS[action].suits(record);
