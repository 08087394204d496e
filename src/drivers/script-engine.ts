// What Belay uses of Pi's package `pi-codemode`, which runs JavaScript in QuickJS on a thread of its own.

export interface EngineOptions {
  /** What `Date.now()` reads. */
  startedAt: number;
  /** For `Math.random()`. */
  seed: number;
  globals: { name: string }[];
  signal: AbortSignal;
  onStarted(): void;
  onCall(call: { id: number; args: unknown }): void;
  /** The code has dealt with this many results, and waits. */
  onIdle(results: number): void;
}

export type CallOutcome = { ok: true; value: unknown } | { ok: false; message: string };

export type EngineResult = { output: { text?: string }[] } & (
  | { ok: true; value: unknown }
  | { ok: false; error: { message: string; stack?: string } }
);

export interface EngineRun {
  result: Promise<EngineResult>;
  /** `count` numbers the results, from 1. */
  deliver(count: number, now: number, call: number, outcome: CallOutcome): void;
}

export interface ScriptEngine {
  start(code: string, options: EngineOptions): EngineRun;
}
