import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { until } from "../../soak/until.ts";
import { type ModelRequest, type Reply, say } from "../../src/testing/index.ts";
import type { Stage } from "../stage.ts";

/** Scripts one turn of the parent: the model makes a call, and then only acknowledges what it is sent. */
export class Turn {
  static #count = 0;
  readonly prompt = `Request ${++Turn.#count}.`;
  readonly requests: ModelRequest[];

  constructor(stage: Stage, reply: Reply) {
    this.requests = stage.model.on(this.prompt, reply, say("Noted."));
  }

  /** All that the parent's model has been sent since its call: the call's result, and any later message. */
  get heard(): string {
    const messages = this.requests.at(-1)?.messages ?? [];
    return messages
      .slice(messages.findLastIndex(({ text }) => text.startsWith(this.prompt)) + 1)
      .flatMap(({ role, text }) => (role === "assistant" ? [] : [text]))
      .join("\n");
  }
}

/** A real Pi that stays open between turns, as in a terminal. All those of a stage go on with the same session. */
export class Parent {
  readonly #stage: Stage;
  readonly #pi: ChildProcessWithoutNullStreams;
  #errors = "";
  #isBusy = false;

  constructor(stage: Stage, flags: readonly string[] = []) {
    const session = join(stage.agentDir, "sessions", "project", "parent.jsonl");
    this.#stage = stage;
    this.#pi = stage.startPi("--mode", "rpc", "--session", session, ...flags);
    // A Pi that has ended is reported by `send`, with its own words.
    this.#pi.stdin.on("error", () => {});
    this.#pi.stderr.on("data", (text) => {
      this.#errors += text;
    });
    createInterface(this.#pi.stdout).on("line", (line) => {
      if (line.startsWith('{"type":"agent_start"')) this.#isBusy = true;
      if (line.startsWith('{"type":"agent_settled"')) this.#isBusy = false;
    });
  }

  get #hasEnded(): boolean {
    return this.#pi.exitCode !== null || this.#pi.signalCode !== null;
  }

  /** Has the parent's model make a call, and waits until it has the result, and until it has heard `later`. */
  async send(reply: Reply, later = /^/): Promise<Turn> {
    const turn = new Turn(this.#stage, reply);
    const command = { type: "prompt", message: turn.prompt, streamingBehavior: "followUp" };
    this.#pi.stdin.write(`${JSON.stringify(command)}\n`);
    const isOver = (): boolean => turn.requests.length > 1 && later.test(turn.heard) && !this.#isBusy;
    await until("the parent had a result", () => isOver() || this.#hasEnded);
    if (!isOver()) throw new Error(`Pi ended in the middle of a turn: ${this.#errors}`);
    return turn;
  }

  async end(signal: NodeJS.Signals): Promise<void> {
    this.#pi.kill(signal);
    await until("Pi ended", () => this.#hasEnded);
  }
}
