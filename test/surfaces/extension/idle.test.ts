import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { whenIdle } from "../../../src/surfaces/extension/idle.ts";

test("work for an idle moment waits while the process is busy, and is then done once", async () => {
  const act = vi.fn();
  whenIdle(act, Infinity);
  for (const end = performance.now() + 200; performance.now() < end; ) await nextTurn();
  expect(act).not.toHaveBeenCalled();
  await expect.poll(() => act.mock.calls.length, { interval: 100 }).toBe(1);
});

test("it is done in the end in a process that stays busy", async () => {
  const act = vi.fn();
  whenIdle(act, 1);
  while (!act.mock.calls.length) await nextTurn();
  expect(act).toHaveBeenCalledOnce();
});
