// `belay worker`, inside the Pi that it starts.

import { join } from "node:path";
import { requireRemote } from "../config/remote.ts";
import { Refusal } from "../contract/refusal.ts";
import type { WorkerSummary } from "../contract/remote.ts";
import { checkDepth } from "../drivers/child.ts";
import type { Activities, Heartbeat } from "../drivers/remote/protocol.ts";
import { checkRemoteStore, Overtaken } from "../drivers/remote/remote-store.ts";
import { connectionOptions, loadWorkerSdk } from "../drivers/remote/sdk.ts";
import { Temporal } from "../drivers/remote/temporal.ts";
import { projectAround } from "../git/paths.ts";
import type { Runs } from "../runs/service.ts";
import { counted, inert, messageOf } from "../text/plain.ts";
import { folderOf } from "../work/project.ts";
import { prune } from "../work/prune.ts";
import { dismissHosted } from "./admit.ts";
import { HandedOn, type Host, hostRun, usedUpCap } from "./hosted-run.ts";
import { NotRetryable } from "./ref-owner.ts";

const log = (text: string): void => console.error(inert(`${new Date().toISOString()} ${text}`));

async function activitiesFor(host: Host, summary: WorkerSummary): Promise<Activities> {
  const { ApplicationFailure, Context } = await import("@temporalio/activity");
  const { runs } = host;
  let hosting = 0;
  const afterRun = async (): Promise<void> => {
    const { store, session } = runs;
    const used = await usedUpCap(runs);
    if (used) {
      log(`This worker has used ${used}, so it quits.`);
      return session.pauseAll("shutdown");
    }
    await runs.collectGarbageIfDue();
    // The daily pruning leaves a repository that is in use.
    if (!hosting) await prune(store, folderOf(store, host.project));
  };
  return {
    async visit(ticket) {
      const context = Context.current();
      if (![ticket?.run, ticket?.stretch].every((id) => /^\w+$/.test(id ?? "")))
        throw ApplicationFailure.nonRetryable("The workflow names no run.");
      const { attempt: number, heartbeatDetails } = context.info;
      log(`${ticket.run} taken up${number > 1 ? `, attempt ${number}` : ""}`);
      hosting++;
      try {
        const { status } = await hostRun(host, ticket, {
          number,
          earlier: (heartbeatDetails as Heartbeat | null) ?? undefined,
          heartbeat: context.heartbeat,
          cancelled: context.cancellationSignal,
        });
        summary.runs++;
        log(`${ticket.run} ${status}`);
      } catch (error) {
        log(`${ticket.run} ${error instanceof HandedOn ? "handed on" : "given up"}: ${messageOf(error)}`);
        const message = `A worker gave it up: ${messageOf(error)}`.slice(0, 600);
        const isRoutine = error instanceof Overtaken || error instanceof HandedOn || context.cancellationSignal.aborted;
        throw ApplicationFailure.create({
          message: isRoutine ? "" : message,
          nonRetryable: error instanceof NotRetryable,
        });
      } finally {
        hosting--;
        afterRun().catch((error: unknown) => log(messageOf(error)));
      }
    },
  };
}

/** Takes runs from the task queue until the session is paused, which hands those that it has on to other workers. */
export async function serveQueue(runs: Runs, approve?: boolean): Promise<WorkerSummary> {
  checkDepth();
  const { session, store, packageRoot } = runs;
  const sdk = await loadWorkerSdk();
  const { parent, settings } = await runs.launcher();
  const remote = requireRemote(settings, parent.agentDir);
  const temporal = await Temporal.at(remote);
  await Promise.all([temporal.checkServer(), checkRemoteStore(remote.git, parent.cwd)]);
  // Those that a crash left here have gone on elsewhere.
  for (const { id, hosted, status } of store.readAll(store.ids()))
    if (hosted && status === "paused") dismissHosted(store, id);

  // Signals are Belay's to handle, and a run's own failures are logged above.
  const logger = new sdk.DefaultLogger("ERROR", ({ message }) => log(message));
  sdk.Runtime.install({
    shutdownSignals: [],
    logger,
    telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" } } },
  });
  const connection = await sdk.NativeConnection.connect(connectionOptions(remote));
  try {
    const { taskQueue, namespace } = remote;
    const project = projectAround(parent.cwd);
    const places = Math.min(settings.concurrency, settings.maxWorktrees, settings.maxSubagents);
    const summary = { taskQueue, runs: 0 };
    const worker = await sdk.Worker.create({
      connection,
      namespace,
      taskQueue,
      workflowsPath: join(packageRoot, "dist", "temporal-workflows.js"),
      activities: await activitiesFor({ runs, remote, temporal, project, approve }, summary),
      maxConcurrentActivityTaskExecutions: places,
      maxHeartbeatThrottleInterval: 1000,
      // A cached workflow is tied to its worker, and would wait for a dead one.
      maxCachedWorkflows: 0,
    });
    if (session.isClosed) throw new Refusal("Pi is shutting down, so the worker was not started.");
    const running = worker.run();
    session.addJob({
      settled: running.catch(() => undefined),
      pause: () => worker.getState() === "RUNNING" && worker.shutdown(),
    });
    log(
      `Ready for ${counted(places, "run")} at once from the task queue "${taskQueue}" at ${remote.address}, with the dependencies in ${project}.`,
    );
    await running;
    return summary;
  } finally {
    await connection.close();
  }
}
