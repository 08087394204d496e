import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { writeAtomically } from "../../src/base/files.ts";
import { thisProcess } from "../../src/base/owner.ts";
import { collectAnswer, serveOrders } from "../../src/store/requests.ts";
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
