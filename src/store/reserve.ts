// Freeing space takes a little space first: for locks, a run's record and a last checkpoint. This file holds that room.
import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fields, text } from "../base/shape.ts";
import { type Kind, writeStored } from "../base/stored.ts";
import { attempt } from "../text/plain.ts";

const RESERVE: Kind<{ filler: string }> = { name: "reserve of space", format: 1, shape: fields({ filler: text }) };
/** A megabyte once encoded. It is random, so that a file system that compresses still sets the space aside. */
const FILLER_BYTES = 768 * 1024;

const fileIn = (state: string): string => join(state, "reserve.json");

/** Does nothing while there is no room for it. */
export function keepReserve(state: string): void {
  if (existsSync(fileIn(state))) return;
  attempt(() => writeStored(RESERVE, fileIn(state), { filler: randomBytes(FILLER_BYTES).toString("base64") }));
}

/** Gives the reserve's space to `work`, which is to free more. */
export async function usingReserve<T>(state: string, work: () => Promise<T>): Promise<T> {
  if (!existsSync(fileIn(state))) return work();
  rmSync(fileIn(state), { force: true });
  try {
    return await work();
  } finally {
    keepReserve(state);
  }
}
