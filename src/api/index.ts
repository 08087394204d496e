import type { ManageRequest } from "../contract/manage.ts";
import type { Overview } from "../contract/run.ts";
import type { Task as ReadTask } from "../contract/task.ts";
import {
  API_CHANNEL,
  API_VERSION,
  type Context,
  type Envelope,
  type Outcome,
  type Progress,
  type Request,
  type Run,
} from "./protocol.ts";

export type { ManageRequest, Outcome, Overview, Progress, Run };
export { API_VERSION };

export interface Task extends Omit<ReadTask, "schema"> {
  /** A JSON Schema that the answer must fit. */
  schema?: string | object;
}

export interface WaitOptions {
  /** Ends the wait, and leaves the run as it is. */
  timeoutMs?: number;
  /** Pauses the run, as Escape does. */
  signal?: AbortSignal;
}

/** A refusal rejects with an error whose `name` is "Refusal". A run that fails or pauses is a result. */
export interface Belay {
  /** Resolves once the run is queued. */
  launch(task: Task): Promise<Run>;
  /** Starts all of the tasks, or none. */
  launch(tasks: readonly Task[]): Promise<Run[]>;
  /** Resolves when the run has a result or a question. */
  wait(id: string, options?: WaitOptions): Promise<Run>;
  /** `wait`, with a call to `onProgress` at the start, on changes, and at the end. */
  watch(id: string, onProgress: (progress: Progress) => void, options?: WaitOptions): Promise<Run>;
  /** What needs the user, what is running, and what has finished within `since`, such as "12h". Default: a day. */
  status(options?: { since?: string }): Promise<Overview>;
  /** Any action of `belay_manage`. */
  manage(request: ManageRequest, options?: Pick<WaitOptions, "signal">): Promise<Outcome>;
}

/** `ctx` is what Pi passed to the calling command, tool or event handler. */
export function connect(pi: { events: { emit(channel: string, data: unknown): void } }, ctx: Context): Belay {
  if (!ctx?.sessionManager) throw new TypeError("connect(pi, ctx) needs the ctx of a command, tool or event handler.");
  const send = async (request: Request): Promise<Outcome> => {
    const envelope: Envelope = { version: API_VERSION, ctx, request };
    pi.events.emit(API_CHANNEL, envelope);
    const { served, reply } = envelope;
    if (reply) return reply;
    throw new Error(
      served === undefined
        ? 'Belay is not loaded in this session. Add the package pi-belay with "pi install". A child never has it, since a child cannot delegate.'
        : `This extension speaks version ${API_VERSION} of Belay's API, and the loaded Belay speaks version ${served}. Update ${served > API_VERSION ? "the extension" : "Belay"}.`,
    );
  };
  const first = ({ runs }: Outcome): Run => runs[0] as Run;
  const watch = async (id: string, onProgress?: (progress: Progress) => void, options: WaitOptions = {}) => {
    const { signal, ...rest } = options;
    return first(await send({ method: "manage", request: { ...rest, action: "wait", id }, signal, onProgress }));
  };
  const launch = async (tasks: Task | readonly Task[]): Promise<Run | Run[]> => {
    const outcome = await send({ method: "launch", tasks: Array.isArray(tasks) ? tasks : [tasks] });
    return Array.isArray(tasks) ? outcome.runs : first(outcome);
  };
  return {
    launch: launch as Belay["launch"],
    wait: (id, options) => watch(id, undefined, options),
    watch,
    status: async (options) => (await send({ method: "status", since: options?.since })).overview as Overview,
    manage: (request, options) => send({ method: "manage", request, signal: options?.signal }),
  };
}
