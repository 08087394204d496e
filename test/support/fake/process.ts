import { AsyncLocalStorage } from "node:async_hooks";
import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { format } from "node:util";
import { vi } from "vitest";

const current = new AsyncLocalStorage<FakeProcess>();
const EXITED = new Error("The fake process has exited.");

/** Looks like a `ChildProcess`, but is a function that runs here, with a folder and standard streams of its own. */
export class FakeProcess extends EventEmitter {
  readonly stdin = new PassThrough();
  readonly stdout = new PassThrough();
  readonly stderr = new PassThrough();
  /** Aborts when the test is over. */
  readonly teardown = new AbortController();
  #hasExited = false;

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
        if (error !== EXITED) this.stderr.write(`${error?.stack}\n`);
        this.exit(1);
      },
    );
  }

  /** Only the first call counts. */
  exit(code: number) {
    if (this.#hasExited) return;
    this.#hasExited = true;
    setImmediate(() => {
      for (const event of ["exit", "close"]) this.emit(event, code, null);
    });
  }

  /** Stands in for `process.exit`, which does not return. */
  exitFromInside(code: number) {
    this.exit(code);
    throw EXITED;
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
  const { log, error } = console;
  const streams = (["stdin", "stdout", "stderr"] as const).map((name) => {
    const { get } = Object.getOwnPropertyDescriptor(process, name);
    return vi
      .spyOn(process, name, "get")
      .mockImplementation(() => currentProcess()?.streamInside(name) ?? get.call(process));
  });
  Object.defineProperty(process, "env", { get: () => currentProcess()?.env ?? env });
  process.cwd = () => currentProcess()?.cwd ?? cwd();
  process.exit = (code) => (currentProcess() ? currentProcess().exitFromInside(Number(code ?? 0)) : exit(code));
  const printing =
    (name: "stdout" | "stderr", outside: typeof log) =>
    (...parts) =>
      currentProcess() ? void process[name].write(`${format(...parts)}\n`) : outside(...parts);
  Object.assign(console, { log: printing("stdout", log), error: printing("stderr", error) });
  return () => {
    for (const stream of streams) stream.mockRestore();
    Object.defineProperty(process, "env", { value: env, writable: true });
    Object.assign(process, { cwd, exit });
    Object.assign(console, { log, error });
    setEnv(variables);
  };
}
