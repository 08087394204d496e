import { AsyncLocalStorage } from "node:async_hooks";
import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { format } from "node:util";
import { vi } from "vitest";

const current = new AsyncLocalStorage<FakeProcess>();

/** Looks like a `ChildProcess`, but is a function that runs here, with a folder and standard streams of its own. */
export class FakeProcess extends EventEmitter {
  readonly stdin = new PassThrough();
  readonly stdout = new PassThrough();
  readonly stderr = new PassThrough();
  /** Aborts when the test is over. */
  readonly teardown = new AbortController();

  /** Without `env`, it shares that of the test's process. */
  constructor(
    readonly cwd: string,
    readonly env?: NodeJS.ProcessEnv,
  ) {
    super();
    // Its listeners for input run inside it, not inside the test that writes.
    const emit = this.stdin.emit.bind(this.stdin);
    this.stdin.emit = (...args) => this.run(() => emit(...args));
  }

  /** What its code gets for `process.stdin`, `process.stdout` or `process.stderr`. */
  streamInside(name: "stdin" | "stdout" | "stderr") {
    return this[name];
  }

  /** `main` resolves with the exit code. */
  start(main: () => Promise<number>) {
    this.run(main).then(
      (code) => this.exit(code),
      (error) => {
        this.stderr.write(`${error?.stack}\n`);
        this.exit(1);
      },
    );
  }

  /** Unlike `process.exit`, this returns. */
  exit(code = 0) {
    setImmediate(() => {
      for (const event of ["exit", "close"]) this.emit(event, code, null);
    });
  }

  run<T>(work: () => T) {
    return current.run(this, work);
  }

  kill(): never {
    throw new Error("A fake process takes no signals. Call quit(), or start a real one.");
  }
}

export const currentProcess = () => current.getStore() as FakeProcess;

/** Replaces the environment. Fake processes without one of their own all see the latest. */
export function setEnv(env: NodeJS.ProcessEnv) {
  for (const name of Object.keys(process.env)) if (!name.startsWith("VITEST")) delete process.env[name];
  for (const [name, value] of Object.entries(env)) if (value !== undefined) process.env[name] = value;
}

/** Makes `process` and `console` answer for the fake process that asks. Returns the way to undo that. */
export function installProcesses() {
  const { env, cwd, exit } = process;
  const variables = { ...env };
  const { error } = console;
  const streams = (["stdin", "stdout", "stderr"] as const).map((name) => {
    const { get } = Object.getOwnPropertyDescriptor(process, name);
    return vi.spyOn(process, name, "get").mockImplementation(() => currentProcess()?.streamInside(name) ?? get.call(process));
  });
  Object.defineProperty(process, "env", { get: () => currentProcess()?.env ?? env });
  process.cwd = () => currentProcess()?.cwd ?? cwd();
  process.exit = (code) => (currentProcess() ? currentProcess().exit(Number(code ?? 0)) : exit(code));
  console.error = (...parts) =>
    currentProcess() ? currentProcess().stderr.write(`${format(...parts)}\n`) : error(...parts);
  return () => {
    for (const stream of streams) stream.mockRestore();
    Object.defineProperty(process, "env", { value: env, writable: true });
    Object.assign(process, { cwd, exit });
    console.error = error;
    setEnv(variables);
  };
}
