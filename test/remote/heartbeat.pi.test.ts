import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { remote, test } from "../support/cluster.ts";

/** A disk on which one file takes longer to copy than Temporal waits for a heartbeat. */
const SLOW_DISK = `import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { setTimeout } from "node:timers/promises";
const msFor = (file) => (String(file).endsWith("weights.bin") ? (console.error("A slow copy."), 18_000) : 0);
const [copySync, copy] = [fs.copyFileSync, fs.promises.copyFile];
fs.copyFileSync = (...args) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, msFor(args[0]));
  copySync(...args);
};
fs.promises.copyFile = (...args) => setTimeout(msFor(args[0])).then(() => copy(...args));
syncBuiltinESMExports();`;

test("a worker that copies one file for over 15 seconds keeps its run", async ({ world, cluster }) => {
  world.repo.commit({ ".gitignore": "node_modules\n" });
  const worker = await cluster.worker({ workspaceView: "copy" }, (machine) => {
    machine.repo.write("node_modules/model/weights.bin", Buffer.alloc(4 * 1024 ** 2));
    machine.env.NODE_OPTIONS = `--import=${pathToFileURL(machine.folder("preload").write("disk.mjs", SLOW_DISK))}`;
  });
  const { task } = world.script(bash("wc -c < node_modules/model/weights.bin > size"), say("Done."));
  await world.delegate(remote(task, { mode: "sandbox" }));
  expect(worker.process.stderr).toContain("A slow copy.");
  expect(worker.process.stderr).not.toContain("attempt 2");
  expect(Number(world.repo.read("size"))).toBe(4 * 1024 ** 2);
});
