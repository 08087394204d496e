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

  constructor(readonly cwd: string) {
    super();
  }

  /** `main` resolves with the exit code. */
  start(main: () => Promise<number>) {
    const exit = (code: number) => setImmediate(() => this.emit("close", code, null));
    this.run(main).then(exit, (error) => {
      this.stderr.write(`${error?.stack}\n`);
      exit(1);
    });
  }

  run<T>(work: () => T) {
    return current.run(this, work);
  }

  kill(): never {
    throw new Error("A fake process takes no signals. Call quit(), or start a real one with world.real.");
  }
}

export const currentProcess = () => current.getStore() as FakeProcess;

/** Replaces the environment. There is only one, so fake processes that run together all see the latest. */
export function setEnv(env: NodeJS.ProcessEnv) {
  for (const name of Object.keys(process.env)) if (!name.startsWith("VITEST")) delete process.env[name];
  for (const [name, value] of Object.entries(env)) if (value !== undefined) process.env[name] = value;
}

/** Makes `process` and `console` answer for the fake process that asks. Returns the way to undo that. */
export function installProcesses() {
  const env = { ...process.env };
  const { cwd } = process;
  const { error } = console;
  const streams = (["stdin", "stdout", "stderr"] as const).map((name) => {
    const { get } = Object.getOwnPropertyDescriptor(process, name);
    return vi.spyOn(process, name, "get").mockImplementation(() => current.getStore()?.[name] ?? get.call(process));
  });
  process.cwd = () => current.getStore()?.cwd ?? cwd();
  console.error = (...parts) =>
    current.getStore() ? current.getStore().stderr.write(`${format(...parts)}\n`) : error(...parts);
  return () => {
    for (const stream of streams) stream.mockRestore();
    process.cwd = cwd;
    console.error = error;
    setEnv(env);
  };
}
