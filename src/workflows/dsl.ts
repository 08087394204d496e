import { isKeptOut, type Run } from "../contract/run.ts";
import { flag, isObject, readFields, unwrapJson, wholeNumber, word, wrong } from "../contract/values.ts";
import { messageOf } from "../text/plain.ts";
import type { AgentOptions, Dsl } from "./types.ts";

export class StepFailed extends Error {}

/** What the functions that a workflow calls are built from. */
export interface DslPrimitives
  extends Pick<Dsl, "apply" | "diff" | "budget" | "cwd" | "edition" | "workflow" | "publishArtifact"> {
  input: string;
  /** `origin` marks the line of the workflow that asked. */
  step(task: unknown, options: unknown, origin: Error, phase?: string): Promise<Run>;
  wholeAnswer(run: Run): string;
  log(line: string): void;
  found(count: number, isComplete: boolean): void;
  /** The script has begun a `parallel` or a `pipeline`, which keep failures from it. */
  fannedOut(): void;
}

/** A promise that the script never awaits must not end Pi when it rejects. */
function quietly<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

function itemsIn(input: string, log: (line: string) => void): string[] {
  const value = unwrapJson(input);
  const items = isObject(value) ? value.items : Array.isArray(value) ? value : undefined;
  if (items === undefined) log('items() is empty, since the input is not JSON such as {"items": ["a", "b"]}.');
  else if (!Array.isArray(items) || items.some((item) => typeof item !== "string"))
    throw wrong("items", "a list of texts", items);
  return items ?? [];
}

export function dslOf(primitives: DslPrimitives): Dsl {
  const { step, wholeAnswer, log, fannedOut, apply, diff, workflow, publishArtifact, input, budget, cwd } = primitives;
  const orNull = async <T>(job: () => T | Promise<T>): Promise<T | null> => {
    fannedOut();
    try {
      return await job();
    } catch (error) {
      log(`A job failed, and gave null: ${messageOf(error)}`);
      return null;
    }
  };
  const phases = new Set<string>();
  let current: string | undefined;
  const announce = (title: string): void => {
    phases.add(title);
    log(`Phase: ${title}`);
  };
  const phase = (title: string): void => {
    current = title;
    announce(title);
  };
  const start = (task: string, options: AgentOptions | undefined, origin: Error): Promise<Run> => {
    if (options?.phase && !phases.has(options.phase)) announce(options.phase);
    return step(task, options, origin, options?.phase || current);
  };
  const parallel: Dsl["parallel"] = async (jobs, options = {}) => {
    const all = Array.from(jobs, (job) => () => (typeof job === "function" ? job() : job));
    const { concurrency = all.length, title } = readFields(options, { concurrency: wholeNumber(1), title: word });
    if (title) phase(title);
    const results = new Array(all.length);
    const queue = all.entries();
    const work = async (): Promise<void> => {
      for (const [index, job] of queue) results[index] = await orNull(job);
    };
    await Promise.all(Array.from({ length: Math.min(concurrency, all.length) }, work));
    return results;
  };
  const answerOf = async (task: string, options: AgentOptions | undefined, failure: StepFailed): Promise<unknown> => {
    const run = await start(task, options, failure);
    if (run.status !== "failed" && !isKeptOut(run)) {
      if (options?.choice && isObject(run.output)) return run.output.choice;
      return options?.schema ? run.output : wholeAnswer(run);
    }
    if (options?.choiceFallback && run.reason === "schema") {
      log(`Step "${run.name}" made no valid choice, so it counts as "${options.choiceFallback}".`);
      return options.choiceFallback;
    }
    const keptOut = run.changes.state === "conflict" ? "conflicts with the tree." : "is held: the branch has changed.";
    failure.message = `Step "${run.name}" (${run.id}) ${run.status === "failed" ? `failed: ${run.error}` : keptOut}`;
    throw failure;
  };
  return {
    agent: ((task: string, options?: AgentOptions) =>
      quietly(answerOf(task, options, new StepFailed()))) as Dsl["agent"],
    run: (task, options) => quietly(start(task, options, new Error())),
    apply: (run) => quietly(apply(run)),
    diff: (run) => quietly(diff(run)),
    parallel: (jobs, options) => quietly(parallel(jobs, options)),
    pipeline: (items, ...stages) =>
      Promise.all(
        Array.from(items, (item, index) =>
          orNull(async () => {
            let value: unknown = item;
            for (const stage of stages) value = await stage(value, item, index);
            return value;
          }),
        ),
      ),
    phase,
    workflow: (reference, given) => quietly(workflow(reference, given)),
    items: () => itemsIn(input, log),
    publishArtifact,
    publishPrimaryArtifact: (name, text) => {
      log(`Result: ${name}`);
      return text;
    },
    log: (message) => log(typeof message === "string" ? message : (JSON.stringify(message) ?? String(message))),
    reportFindings: (count, options = {}) =>
      primitives.found(wholeNumber(0)(count, "count"), readFields(options, { isComplete: flag }).isComplete ?? true),
    edition: primitives.edition,
    budget,
    cwd,
  };
}
