import type { ChildProcess } from "node:child_process";
import { expect } from "vitest";
import type { Run } from "../../src/contract/run.ts";

export interface ToolResult {
  text: string;
  runs: Run[];
  /** The first of `runs`. */
  run: Run;
  isError: boolean;
}

/** A process and what it has printed. For Pi in JSON or RPC mode, that is a list of events. */
export class Process {
  stdout = "";
  stderr = "";
  readonly exited: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
  #requests = 0;
  #events = [];
  #parsedTo = 0;

  constructor(readonly child: ChildProcess) {
    child.stdout?.setEncoding("utf8").on("data", (text) => {
      this.stdout += text;
    });
    child.stderr?.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    child.stdin?.on("error", () => {});
    this.exited = new Promise((resolve) => child.on("close", (code, signal) => resolve({ code, signal })));
  }

  get events() {
    const end = this.stdout.lastIndexOf("\n") + 1;
    const lines = this.stdout.slice(this.#parsedTo, end).split("\n");
    this.#events = this.#events.concat(lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line)));
    this.#parsedTo = end;
    return this.#events;
  }

  /** The results of the parent's tool calls, in order. */
  get results(): ToolResult[] {
    return this.events
      .filter(({ type }) => type === "tool_execution_end")
      .map(({ result, isError }) => {
        const runs = result.details?.runs ?? [];
        return { text: result.content.map(({ text }) => text).join(""), runs, run: runs[0], isError };
      });
  }

  /** Waits for the nth event that `matches`. */
  async event(matches: (event) => boolean, nth = 1) {
    await expect.poll(() => this.events.filter(matches).length, { message: this.stderr }).toBeGreaterThanOrEqual(nth);
    return this.events.filter(matches)[nth - 1];
  }

  /** Writes a line of Pi's RPC protocol. */
  send(line: object) {
    this.child.stdin?.write(`${JSON.stringify(line)}\n`);
  }

  /** Sends an RPC command and waits for its response. */
  request(command: object) {
    const id = `request-${++this.#requests}`;
    this.send({ id, ...command });
    return this.event((event) => event.type === "response" && event.id === id);
  }

  /** Sends an RPC prompt and waits until the parent has settled. */
  async prompt(message: string) {
    const settled = ({ type }) => type === "agent_settled";
    const before = this.events.filter(settled).length;
    await this.request({ type: "prompt", message });
    await this.event(settled, before + 1);
  }

  /** Ends its input, at which a Pi in RPC mode quits. */
  quit() {
    this.child.stdin?.end();
    return this.exited;
  }

  kill(signal: NodeJS.Signals) {
    this.child.kill(signal);
    return this.exited;
  }
}
