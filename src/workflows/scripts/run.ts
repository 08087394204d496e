// Runs a script: a workflow that the parent's model wrote.
//
//   QuickJS, on its own thread                  Pi's thread
//   the script ─▶ guest.ts ─── JSON ──▶ the limits, here ─▶ words.ts ─▶ the workflow's steps and journal

import { setTimeout as sleep } from "node:timers/promises";
import { compileFunction } from "node:vm";
import { isObject, unwrapJson } from "../../contract/values.ts";
import { SCRIPT_FILE } from "../../contract/workflow.ts";
import type { ParentServices } from "../../drivers/child.ts";
import type { CallOutcome, EngineResult, ScriptEngine } from "../../drivers/script-engine.ts";
import { messageOf } from "../../text/plain.ts";
import type { Execution } from "../execution.ts";
import type { Dsl } from "../types.ts";
import { ComputingTime } from "./computing-time.ts";
import { BRIDGE, guestCode } from "./guest.ts";
import { COMPUTING_MS, MEMORY_MB, MOST_CALLS, MOST_CHILDREN, MOST_VALUE_CHARACTERS } from "./limits.ts";
import { markedSource } from "./source.ts";
import { wordsOf } from "./words.ts";

/** The longest that a script's computing keeps a workflow from pausing. */
const TURN_MS = 1000;

const TOO_LONG = `It was ended after ${COMPUTING_MS / 1000} s of its own computing. Look for a loop that never ends.`;
const OUT_OF_MEMORY = `It was ended at its memory limit of ${MEMORY_MB} MB. Keep less data in it.`;
const TOO_MANY_CHILDREN = `It was ended at its limit of ${MOST_CHILDREN} children. Give each child more of the work.`;
const TOO_MANY_CALLS = `It was ended at its limit of ${MOST_CALLS} calls to Belay. Look for a loop that never ends.`;
const TOO_LARGE = `It was ended for handing over a value of more than ${MOST_VALUE_CHARACTERS} characters. Pass less.`;

const isTooLarge = (value: unknown): boolean => (JSON.stringify(value)?.length ?? 0) > MOST_VALUE_CHARACTERS;

/** A workflow finds the line of a refused step in the stack, so this gives `call` a frame with the script's line. */
function fromLine(line: number | undefined, call: () => unknown): unknown {
  if (!line) return call();
  return compileFunction("return call()", ["call"], { filename: SCRIPT_FILE, lineOffset: line - 1 })(call);
}

const failure = (message: string, line?: number): Error =>
  Object.assign(new Error(message), { stack: line ? `at ${SCRIPT_FILE}:${line}` : "" });

/** One attempt at a script. */
export class ScriptRun {
  readonly #engine: ScriptEngine;
  readonly #body: string;
  readonly #lines: number;
  /** Aborted with the error that the script is ended for. */
  readonly #ending = new AbortController();
  readonly #time = new ComputingTime(() => this.#ending.abort(failure(TOO_LONG)));
  /** Set while the script deals with a result. */
  #turn?: PromiseWithResolvers<void>;
  #calls = 0;
  #children = 0;

  /** Refuses a script that cannot run, before anything is stored. */
  static async load(parent: Pick<ParentServices, "scriptEngine">, text: string): Promise<ScriptRun> {
    const body = markedSource(text);
    return new ScriptRun(await parent.scriptEngine(MEMORY_MB * 2 ** 20), body);
  }

  private constructor(engine: ScriptEngine, body: string) {
    this.#engine = engine;
    this.#body = body;
    this.#lines = body.split("\n").length;
  }

  start(execution: Execution): Promise<void> {
    void execution.settled.then(() => this.#ending.abort(failure("Its workflow has ended.")));
    return execution.start((dsl, input) => this.#run(dsl, input, execution));
  }

  /**
   * A workflow with a paused step ends once nothing of it is under way, and a script on another thread asks for its
   * next step too late for that. So each of its turns counts as under way.
   */
  #beginTurn(execution: Execution): void {
    this.#time.start();
    if (this.#turn) return;
    this.#turn = Promise.withResolvers();
    void execution.holdUntil(Promise.race([this.#turn.promise, sleep(TURN_MS, undefined, { ref: false })]));
  }

  #endTurn(): void {
    this.#time.stop();
    this.#turn?.resolve();
    this.#turn = undefined;
  }

  /** The innermost line of a QuickJS stack that is the script's own. */
  #lineIn(stack: unknown): number | undefined {
    const frames = typeof stack === "string" ? [...stack.matchAll(/codemode\.js:(\d+)/g)] : [];
    return frames.map(([, line]) => Number(line)).find((line) => line <= this.#lines);
  }

  /** Counts a call, and names the limit that it breaks. */
  #brokenLimit(call: Record<string, unknown>): string | undefined {
    if (++this.#calls > MOST_CALLS) return TOO_MANY_CALLS;
    if ((call.word === "agent" || call.word === "run") && ++this.#children > MOST_CHILDREN) return TOO_MANY_CHILDREN;
    return isTooLarge(call) ? TOO_LARGE : undefined;
  }

  async #run(dsl: Dsl, input: string, execution: Execution): Promise<unknown> {
    const { id, createdAt } = execution.record;
    const words = wordsOf(dsl);
    const { signal } = this.#ending;
    let delivered = 0;
    let isOver = false;
    const answer = async (call: Record<string, unknown>, line?: number): Promise<CallOutcome> => {
      try {
        const word = words.get(call.word);
        if (!word || !Array.isArray(call.values)) return { ok: false, message: "Belay has no such call." };
        const [first, second] = call.values;
        const value = await fromLine(line, () => word(first, second));
        return { ok: true, value: { value, spent: dsl.budget.spent() } };
      } catch (error) {
        return { ok: false, message: messageOf(error) };
      }
    };
    const given = { args: input ? unwrapJson(input) : undefined, spent: dsl.budget.spent() };
    const run = this.#engine.start(guestCode(this.#body, given), {
      // The same in every attempt, so that a task which holds the time or a random number is replayed.
      startedAt: createdAt,
      seed: Number.parseInt(id.slice(1), 16),
      globals: [{ name: BRIDGE }],
      signal,
      onStarted: () => this.#time.start(),
      onIdle: (results) => results === delivered && this.#endTurn(),
      onCall: async ({ id: callId, args }) => {
        const call = isObject(args) ? args : {};
        const line = this.#lineIn(call.stack);
        const broken = this.#brokenLimit(call);
        if (broken) return this.#ending.abort(failure(broken, line));
        const outcome = await answer(call, line);
        if (isOver) return;
        this.#beginTurn(execution);
        run.deliver(++delivered, createdAt, callId, outcome);
      },
    });
    const result = await run.result;
    isOver = true;
    this.#endTurn();
    return this.#valueOf(result);
  }

  #valueOf(result: EngineResult): unknown {
    const printed = Number(result.output.at(-1)?.text);
    const lastLine = Number.isInteger(printed) && printed <= this.#lines ? printed : undefined;
    if (result.ok) {
      if (isTooLarge(result.value)) throw failure(TOO_LARGE, lastLine);
      return result.value;
    }
    const ended: Error | undefined = this.#ending.signal.reason;
    if (ended) throw ended.stack ? ended : failure(ended.message, lastLine);
    const { message, stack } = result.error;
    throw failure(message === "out of memory" ? OUT_OF_MEMORY : message, this.#lineIn(stack) ?? lastLine);
  }
}
