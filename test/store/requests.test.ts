import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { writeAtomically } from "../../src/base/files.ts";
import { thisProcess } from "../../src/base/owner.ts";
import { collectAnswer, sendOrder, serveOrders } from "../../src/store/requests.ts";
import { Store } from "../../src/store/store.ts";
import { temporaryFile } from "../base/temporary.ts";

test("a request of the wrong shape is answered with a refusal and not obeyed, and a damaged answer is named", () => {
  const store = new Store(dirname(temporaryFile("")));
  const write = (name: string, value: object) =>
    writeAtomically(join(store.folder, "requests", name), JSON.stringify({ format: 1, ...value }));
  write("run-1.order", { order: { action: "steer" }, sender: thisProcess() });
  write("run-2.order", { order: { action: "steer", message: "Go on.", later: 1 }, sender: thisProcess() });
  write("run-3.answer", { done: 7 });

  serveOrders(
    store,
    () => true,
    (_id, { action }) => ({ done: action }),
  );

  expect(collectAnswer(store, "run-1")).toMatchObject({ refusal: expect.stringContaining("run-1.order is damaged") });
  expect(collectAnswer(store, "run-2")).toMatchObject({ done: "steer" });
  expect(() => collectAnswer(store, "run-3")).toThrow("run-3.answer is damaged");
});

test("an order is obeyed once and answered once, and not at all if its sender has died", () => {
  const store = new Store(dirname(temporaryFile("")));
  const dead = { ...thisProcess(), birth: "an earlier process with this id", seenAt: 0 };
  writeAtomically(
    join(store.folder, "requests", "run-1.order"),
    JSON.stringify({ format: 1, order: { action: "stop" }, sender: dead }),
  );
  const name = sendOrder(store, "run", { action: "pause" });
  const obeyed: string[] = [];
  const obey = (_id, { action }) => ({ done: String(obeyed.push(action)) });
  for (const _ of [1, 2]) serveOrders(store, () => true, obey);
  expect(obeyed).toEqual(["pause"]);
  expect([collectAnswer(store, name), collectAnswer(store, name)]).toMatchObject([{ done: "1" }, undefined]);
});
