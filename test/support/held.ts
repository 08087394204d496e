import { globSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import type { Run } from "../../src/contract/run.ts";
import type { ModelRequest, Reply, Step } from "../../src/testing/index.ts";
import type { World } from "./world.ts";

/** A model's reply that is held back until the test releases it. */
export function held(reply: Reply) {
  const asked = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  const step: Step = async () => {
    asked.resolve();
    await released.promise;
    return reply;
  };
  return { step, asked: asked.promise, release: () => released.resolve() };
}

/** A reply that comes once `first` is done. */
export const after =
  (first: () => unknown, reply: Reply): Step =>
  async () => {
    await first();
    return reply;
  };

/** Gives `first` once, and `later` from then on. */
export function once(first: Step, later: Step): Step {
  const steps = [first];
  return (request) => {
    const step = steps.shift() ?? later;
    return typeof step === "function" ? step(request) : step;
  };
}

/** The records in the store, read without starting `belay`. */
export const storedRuns = (world: World) =>
  globSync(world.agent.path("belay/runs/*/run.json")).map((file) => JSON.parse(readFileSync(file, "utf8")));

/** Waits until the store shows the run called `name` with this status. */
export async function reaches(world: World, name: string, status: Run["status"]) {
  await expect.poll(() => storedRuns(world).find((run) => run.name === name)?.status).toBe(status);
}

export const textIn = (request: ModelRequest) => request.messages.map(({ text }) => text).join("\n");
export const timesIn = (request: ModelRequest, text: string) => textIn(request).split(text).length - 1;
