import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../contract/refusal.ts";
import type { Remote } from "../../contract/remote.ts";
import { messageOf, oneLine } from "../../text/plain.ts";
import type { Heartbeat, Order, Ticket } from "./protocol.ts";
import { type ClientSdk, connectionOptions, loadClientSdk } from "./sdk.ts";

const CALL_MS = 5000;
const PING_SECONDS = 8;
/** How long one answer to a ping counts, so that a fan-out does not send one for each step. */
const PING_HOLDS_MS = 5000;
const ACTIVITY_STARTED = 2;

/** A stretch as the server sees it. `failure` is why the last worker gave it up. */
export interface WorkflowState {
  state: "missing" | "waiting" | "working" | "over";
  heartbeat?: Heartbeat;
  failure?: string;
}

const workflowIdOf = ({ run, stretch }: Ticket): string => `belay-${run}-${stretch}`;
const rootCause = (error: unknown): unknown => (error instanceof Error && error.cause ? rootCause(error.cause) : error);
const connections = new Map<string, Promise<Temporal>>();

/** Belay's calls to one Temporal server. None waits longer than a few seconds, unless it takes a signal. */
export class Temporal {
  readonly #sdk: typeof ClientSdk;
  readonly #client: ClientSdk.Client;
  readonly #remote: Remote;
  #ping?: Promise<void>;

  private constructor(sdk: typeof ClientSdk, remote: Remote) {
    const connection = sdk.Connection.lazy({
      ...connectionOptions(remote),
      // The SDK would retry for minutes, where the user should hear at once.
      interceptors: [],
      channelArgs: { "grpc.max_reconnect_backoff_ms": 2000 },
    });
    this.#sdk = sdk;
    this.#client = new sdk.Client({ connection, namespace: remote.namespace });
    this.#remote = remote;
  }

  /** One connection serves all of a process's runs. */
  static at(remote: Remote): Promise<Temporal> {
    const key = JSON.stringify(remote);
    const temporal = connections.get(key) ?? loadClientSdk().then((sdk) => new Temporal(sdk, remote));
    connections.set(key, temporal);
    temporal.catch(() => connections.delete(key));
    return temporal;
  }

  /** Gives undefined where the workflow does not exist, or has ended and `call` needs it to be running. */
  async #call<T>(call: () => Promise<T>, ms = CALL_MS): Promise<T | undefined> {
    const { address, namespace } = this.#remote;
    try {
      return await this.#client.withDeadline(Date.now() + ms, call);
    } catch (error) {
      if (error instanceof this.#sdk.WorkflowNotFoundError) return undefined;
      const cause = oneLine(messageOf(rootCause(error)), 300).replace(/\.? ?(Resolution note:.*)?$/, "");
      throw new Refusal(
        `Temporal at ${address} (namespace "${namespace}") does not answer as it should: ${cause}. Check that it is running, and the "address" and "tls" of "remote" in belay.json.`,
      );
    }
  }

  #handle(ticket: Ticket): ClientSdk.WorkflowHandle {
    return this.#client.workflow.getHandle(workflowIdOf(ticket));
  }

  async checkServer(): Promise<void> {
    await this.#call(() => this.#client.workflowService.describeNamespace({ namespace: this.#remote.namespace }));
  }

  /** The server lists a dead worker for minutes, so only an answer shows that there is one. */
  checkWorker(): Promise<void> {
    const { taskQueue, address } = this.#remote;
    const ping = async (): Promise<void> => {
      const handle = await this.#call(() =>
        this.#client.workflow.start("belayPing", {
          workflowId: `belay-ping-${randomUUID()}`,
          taskQueue,
          workflowExecutionTimeout: PING_SECONDS * 1000,
          workflowTaskTimeout: 3000,
        }),
      );
      const answered = (): Promise<unknown> | undefined =>
        handle?.result().then(
          () => true,
          () => false,
        );
      if (!(await this.#call(async () => answered(), PING_SECONDS * 1000)))
        throw new Refusal(
          `No worker answers on the task queue "${taskQueue}" at ${address}. Start one with "belay worker".`,
        );
    };
    const forget = (): void => {
      this.#ping = undefined;
    };
    if (!this.#ping) {
      this.#ping = ping();
      this.#ping.then(() => setTimeout(forget, PING_HOLDS_MS).unref(), forget);
    }
    return this.#ping;
  }

  async start(ticket: Ticket): Promise<void> {
    await this.#call(() =>
      this.#client.workflow.start("belayRun", {
        workflowId: workflowIdOf(ticket),
        taskQueue: this.#remote.taskQueue,
        workflowIdConflictPolicy: "USE_EXISTING",
        args: [ticket],
      }),
    );
  }

  async look(ticket: Ticket): Promise<WorkflowState> {
    const found = await this.#call(() => this.#handle(ticket).describe());
    if (!found) return { state: "missing" };
    if (found.status.name !== "RUNNING") return { state: "over" };
    const [activity] = found.raw.pendingActivities ?? [];
    const [payload] = activity?.heartbeatDetails?.payloads ?? [];
    return {
      state: activity?.state === ACTIVITY_STARTED ? "working" : "waiting",
      heartbeat: payload && this.#sdk.defaultPayloadConverter.fromPayload<Heartbeat>(payload),
      failure: (activity?.lastFailure?.applicationFailureInfo && activity.lastFailure.message) || undefined,
    };
  }

  /** Resolves when the workflow ends, with why it failed if it did, or when the wait itself is lost. */
  ending(ticket: Ticket, signal = AbortSignal.timeout(CALL_MS)): Promise<string | undefined> {
    return this.#client
      .withAbortSignal(signal, () => this.#handle(ticket).result())
      .then(
        () => undefined,
        (error: unknown) => messageOf(rootCause(error)),
      );
  }

  async order(ticket: Ticket, order: Order): Promise<void> {
    await this.#call(() => this.#handle(ticket).signal(order));
  }

  async terminate(ticket: Ticket): Promise<void> {
    await this.#call(() => this.#handle(ticket).terminate("Belay has taken the run back."));
  }

  /** Every order so far, and then each as it comes, until `signal`. After an outage the earlier ones come again. */
  async *orders(ticket: Ticket, signal: AbortSignal): AsyncGenerator<string> {
    const request = {
      namespace: this.#remote.namespace,
      execution: { workflowId: workflowIdOf(ticket) },
      waitNewEvent: true,
    };
    let nextPageToken: Uint8Array | undefined;
    while (!signal.aborted) {
      const page = await this.#client
        .withAbortSignal(signal, () =>
          this.#client.workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken }),
        )
        .catch(() => undefined);
      for (const { workflowExecutionSignaledEventAttributes: signalled } of page?.history?.events ?? [])
        if (signalled?.signalName) yield signalled.signalName;
      nextPageToken = page?.nextPageToken;
      if (!nextPageToken?.length) await sleep(1000, undefined, { ref: false });
    }
  }
}
