import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Mutex } from "../../src/base/mutex.ts";

test("work runs one piece at a time, in order, and a failure reaches only its own caller", async () => {
  const mutex = new Mutex();
  const first = Promise.withResolvers<void>();
  const started: string[] = [];
  const run = (name: string, work: () => unknown) => mutex.run(() => started.push(name) && work());

  const results = Promise.allSettled([run("a", () => first.promise), run("b", () => 2), run("c", () => 3)]);
  await nextTurn();
  expect(started).toEqual(["a"]);
  expect(mutex.isIdle).toBe(false);
  first.reject(new Error("no"));

  expect(await results).toMatchObject([{ status: "rejected" }, { value: 2 }, { value: 3 }]);
  expect(started).toEqual(["a", "b", "c"]);
  expect(mutex.isIdle).toBe(true);
});
