import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { workerData } from "node:worker_threads";
import type * as fc from "fast-check";
import { Refusal } from "../../src/contract/refusal.ts";

/** Something that must hold for every input. */
export interface Claim<T = unknown> {
  inputs: fc.Arbitrary<T>;
  holds(input: T): unknown;
  /** Inputs that once broke it, which are always tried. */
  examples?: T[];
  /** How many more to draw. Default: 300. */
  runs?: number;
}

export const claim = <T>(given: Claim<T>): Claim<T> => given;

/** A path in the folder that is this claim's own. */
export const scratch = (...parts: string[]): string => join(workerData.folder, ...parts);

export function put(file: string, content: string | Buffer): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

/** A message is for a person: it is no engine's error, and no copy of a large input. */
export function assertClear(message: string): void {
  assert.doesNotMatch(message, /Cannot (read prop|convert)|is not (a function|iterable)|call stack|circular/i);
  assert.ok(message.length < 2000, `The message has ${message.length} characters.`);
}

/** What `read` gives, or the refusal. Any other error breaks the claim. */
export async function orRefusal<T>(read: () => T | Promise<T>): Promise<T | Refusal> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    assertClear(error.message);
    return error;
  }
}
