import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { hasSchedules, schedulesFolder } from "../../src/store/layout.ts";
import { Lease } from "../../src/store/lease.ts";
import { Store } from "../../src/store/store.ts";
import { scratch } from "../support/repositories.ts";

const plan = {
  agent: "a",
  mode: "scout",
  tools: [],
  model: "m",
  thinking: "off",
  prompt: "",
  project: "/p",
  cwd: "/p",
};
const newLease = (store = new Store(scratch())) =>
  Lease.create(store, { name: "run", launchedIn: "/p", plan, status: "queued" });

test("a run has one lease at a time, and the next one reads what the last one stored", () => {
  const first = newLease();
  const { store, record } = first;
  first.update({ name: "stored" });
  first.set({ name: "only in memory" });
  expect(Lease.ifFree(store, record.id)).toBeUndefined();
  first.release();
  expect(Lease.ifFree(store, record.id).record.name).toBe("stored");
  expect([Lease.ifFree(store, "aaaaaaaaaa"), store.ownerOf("aaaaaaaaaa")]).toEqual([undefined, { state: "free" }]);
});

test("evidence and warnings replace those of the same kind, and leave the others", () => {
  const lease = newLease();
  const [passed, fits, failed] = [
    ["verify", true],
    ["schema", true],
    ["verify", false],
  ].map(([check, ok]) => ({ check, ok, detail: "" }));
  for (const seen of [passed, fits, failed]) lease.addEvidence(seen);
  expect(lease.record.evidence).toEqual([fits, failed]);
  for (const [code, text] of [
    ["verify-blind", "old"],
    ["not-landed", "kept"],
    ["verify-blind", "new"],
    ["host-refused", undefined],
  ])
    lease.warn(code, text);
  expect(lease.record.warnings.map(({ text }) => text)).toEqual(["kept", "new"]);
});

test("journaled progress is laid only over an active run, and only over the write that it followed", () => {
  const lease = newLease();
  const { store, record } = lease;
  const progressed = () => store.journal(record.id).progressed({ ...record, usage: { ...record.usage, turns: 3 } });
  const seen = () => `${store.read(record.id).status} ${store.read(record.id).usage.turns}`;
  lease.update();
  progressed();
  expect(seen()).toBe("running 3");
  lease.update();
  expect(seen()).toBe("queued 0");
  lease.update({ status: "completed" });
  progressed();
  expect(seen()).toBe("completed 0");
});

test("a workflow that is stored as running has crashed unless a process holds its claim", () => {
  const { workflows } = new Store(scratch());
  const record = {
    id: "w1",
    name: "flow",
    file: "f",
    createdAt: 0,
    cwd: "/p",
    project: "/p",
    attempt: 1,
    replayed: 0,
    log: [],
  };
  workflows.claim("w1");
  workflows.write({ ...record, status: "running" });
  expect(workflows.read("w1").status).toBe("running");
  workflows.release("w1");
  expect(workflows.read("w1")).toMatchObject({ status: "paused", reason: "crash" });
});

test("an empty folder of schedules gives Pi's start-up nothing to load", () => {
  const store = new Store(scratch());
  mkdirSync(schedulesFolder(store.folder), { recursive: true });
  expect(hasSchedules(store.agentDir)).toBe(false);
});
