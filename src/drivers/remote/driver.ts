// Runs a child on a worker. This file loads with every run, and the rest of its folder only for a remote one.

import { requireRemote } from "../../config/remote.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isIsolated } from "../../contract/run.ts";
import { isWriter, observes } from "../../rules/rights/capability.ts";
import { isSource } from "../../rules/rights/extensions.ts";
import type { Plan } from "../../store/record.ts";
import { listed } from "../../text/plain.ts";
import type { Driver } from "../driver.ts";
import type * as Line from "./child.ts";

let line: typeof Line | undefined;

async function load(): Promise<typeof Line> {
  line ??= await import("./child.ts");
  return line;
}

/** Both sides check this. A worker runs no extension that it does not have. */
export function checkCanTravel({ mode, tools, extensions }: Plan, forks = false): void {
  const local = 'or leave "remote" out';
  if (forks)
    throw new Refusal(`A "fork" cannot run remotely: it would send this conversation. Leave "fork" out, ${local}.`);
  if (mode !== "scout" && !isIsolated(mode))
    throw new Refusal(`Mode "${mode}" cannot run remotely. Use mode "scout", "worktree" or "sandbox", ${local}.`);
  if (mode === "scout" && isWriter(tools)) {
    const writing = tools.filter((tool) => !observes(tool));
    throw new Refusal(
      `A "scout" with ${listed(writing, 6)} changes the checkout, so it cannot run remotely. Use mode "worktree", ${local}.`,
    );
  }
  const source = extensions?.extensions?.find(isSource);
  if (source)
    throw new Refusal(
      `Its agent loads ${source}, and a worker runs only its own extensions. Install it there and list it by name, ${local}.`,
    );
}

export const remoteDriver: Driver = {
  // The task queue is where its runs wait.
  takesPlace: false,
  keepsOwnLimits: true,
  hasOwnSetup: true,
  whyNoInspect: 'Mode "inspect" cannot run remotely.',
  checkPlan: checkCanTravel,
  checkSettings: requireRemote,
  // A remote run never falls back to this machine: without a server, a worker and the git remote, it is refused.
  checkReady: async (settings, { agentDir, cwd }) =>
    (await load()).checkWorkers(requireRemote(settings, agentDir), cwd),
  load,
  start(context) {
    const remote = context.lease.record.remoteState?.remote ?? context.settings.remote;
    if (!line || !remote) throw new Error("A remote run did not pass the launch boundary.");
    return new line.RemoteChild(context, remote);
  },
  whereElse: ({ remoteState }) => remoteState && "with the workers",
  troubleOf: ({ remoteState }) => remoteState?.trouble,
  notes({ id, remoteState }, isUnattended) {
    if (!remoteState) return [];
    const { isBack, remote, trouble } = remoteState;
    const where = isBack ? "A worker has brought it to a result" : `It is with the workers of "${remote.taskQueue}"`;
    const next = isUnattended ? ` "belay collect ${id}" takes its result, and "belay pause ${id}" pauses it.` : "";
    return [`${where}.${next}`, ...(trouble ? [trouble] : [])];
  },
  refresh: async (store, id) => (await load()).peek(store, id),
  verifiedTree: ({ evidence }) => evidence.find(({ check, ok }) => check === "verify" && ok)?.tree,
};
