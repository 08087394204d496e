// Runs in Temporal's workflow sandbox. The worker's SDK bundles it as it starts.
import { proxyActivities } from "@temporalio/workflow";
import type { Activities, Ticket } from "../drivers/remote/protocol.ts";

const { visit } = proxyActivities<Activities>({
  // Temporal demands a limit. Belay's own pause a run, and this one must never come first.
  startToCloseTimeout: "3650 days",
  heartbeatTimeout: "15 seconds",
  retry: { maximumInterval: "10 seconds" },
});

/** Signals need no handler: the activity reads them from the history, since nothing else can reach it. */
export const belayRun = (ticket: Ticket): Promise<void> => visit(ticket);

/** Ends if there is a worker. */
export async function belayPing(): Promise<void> {}
