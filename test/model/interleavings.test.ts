// Children of each mode, a user, every verb, crashes and gc, in random order. docs/testing.md says how to run more seeds.
import * as fc from "fast-check";
import { inject, test } from "vitest";
import { ScriptedModel } from "../../src/testing/index.ts";
import { World } from "../support/fake/world.ts";
import { History } from "./history.ts";
import { treeOf } from "./oracle.ts";
import { historiesFor } from "./steps.ts";

const { MODEL_SEED = "1", MODEL_MINUTES } = process.env;
const minutes = Number(MODEL_MINUTES ?? 0);
const count = Number(process.env.MODEL_SEEDS ?? (inject("exhaustive") ? 20 : 5));

async function play(seed: number) {
  const property = fc.asyncProperty(fc.noBias(historiesFor(seed)), async ({ tasks, steps }) => {
    const model = await ScriptedModel.start();
    const world = new World(model);
    const history = new History(world, tasks);
    try {
      for (const step of steps) await history.take(step);
      await history.end();
    } catch (cause) {
      const story = [JSON.stringify(tasks), ...history.log, JSON.stringify([...treeOf(world.repo)])].join("\n");
      throw new Error(`MODEL_SEED=${seed}: ${cause.message}\n${story}`, { cause });
    } finally {
      await world.remove();
      await model.close();
    }
  });
  // A history takes seconds, so one that fails is told in full and not shrunk.
  await fc.assert(property, { seed, numRuns: 1, endOnFailure: true }).catch(({ cause }) => Promise.reject(cause));
}

test("the user's lines survive, and every report matches the disk", {
  timeout: minutes * 60_000 + count * 15_000,
}, async () => {
  const until = performance.now() + minutes * 60_000;
  let played = 0;
  while (minutes ? performance.now() < until : played < count) await play(Number(MODEL_SEED) + played++);
  if (minutes) console.log(`${played} seeds passed, from ${MODEL_SEED}.`);
});
