import { expect } from "vitest";
import { tryLock } from "../../src/base/lock.ts";
import { thisProcess } from "../../src/base/owner.ts";
import { onEachStep } from "../support/steps.js";
import { test, type World } from "../support/world.ts";

const LOCK = new URL("../../src/base/lock.ts", import.meta.url).href;

function startScript(world: World, body: string) {
  const code = `import fs from "node:fs"; import { holderOf, withLock } from "${LOCK}";\n${body}`;
  return world.spawn(process.execPath, ["--input-type=module", "-e", code], { cwd: world.root }, "pipe");
}

test("processes that contend for a lock, and die holding it, never hold it two at a time", async ({ world }) => {
  const folder = world.folder(".");
  folder.write("count", "0");
  const body = `console.log("ready");
    await new Promise((resolve) => process.stdin.once("data", resolve));
    for (let turn = 1; ; turn++) await withLock("lock", async () => {
      fs.mkdirSync("inside");
      const count = Number(fs.readFileSync("count", "utf8"));
      await new Promise((resolve) => setTimeout(resolve, 2));
      fs.writeFileSync("count", String(count + 1));
      fs.rmdirSync("inside");
      if (turn === 20) process.kill(process.pid, "SIGKILL");
    });`;
  const all = Array.from({ length: 6 }, () => startScript(world, body));
  await expect.poll(() => all.map(({ stdout, stderr }) => stdout || stderr)).toEqual(all.map(() => "ready\n"));
  for (const contender of all) contender.send({});
  for (const contender of all) expect((await contender.exited).signal, contender.stderr).toBe("SIGKILL");
  expect(folder.read("count")).toBe("120");
});

test("of two that find the same dead holder, one takes the lock, wherever the second comes in", async ({ world }) => {
  const folder = world.folder(".");
  await startScript(world, `await withLock("lock", async () => process.exit());`).exited;
  const dead = folder.read("lock");
  const winners = [];
  for (let nth = 1; ; nth++) {
    const lock = folder.write("lock", dead);
    let second: boolean | undefined;
    const stop = onEachStep((step) => {
      if (step === nth) second = tryLock(lock);
    });
    const first = tryLock(lock);
    stop();
    if (second === undefined) break;
    expect(first, `the second came before write ${nth}`).toBe(!second);
    winners.push(first ? "first" : "second");
  }
  expect(winners.join(" ")).toMatch(/^(second )+first( first)*$/);
});

test.runIf(process.platform === "linux")("a holder is dead once its id belongs to another process", ({ world }) => {
  const lock = (holder: object) => world.folder(".").write("lock", JSON.stringify({ ...thisProcess(), ...holder }));
  expect(tryLock(lock({}))).toBe(false);
  expect(tryLock(lock({ birth: "an earlier process" }))).toBe(true);
});

test("a holder that lets go and exits while it is looked at does not make the next one seem dead", async ({
  world,
}) => {
  const first = startScript(world, `await withLock("lock", async () => process.exit());`);
  await first.exited;
  // The lock changes hands just after its first reading.
  const watcher = startScript(
    world,
    `const read = fs.readFileSync;
    fs.readFileSync = (file, ...rest) => {
      const text = read(file, ...rest);
      if (file === "lock") fs.writeFileSync(file, ${JSON.stringify(JSON.stringify(thisProcess()))});
      return text;
    };
    (await import("node:module")).syncBuiltinESMExports();
    console.log(holderOf("lock").state);`,
  );
  await watcher.exited;
  expect(watcher.stdout, watcher.stderr).toBe("alive\n");
});

test.skipIf(process.platform === "win32")(
  "a process with no file descriptor left takes no live owner for dead",
  async ({ world }) => {
    const code = `import fs from "node:fs"; import { isAlive } from "${new URL("owner.ts", LOCK)}";
    try { for (;;) fs.openSync("/dev/null"); } catch {}
    fs.writeSync(1, String(isAlive(${JSON.stringify(thisProcess())})));`;
    const starved = world.spawn("sh", [
      "-c",
      'ulimit -n 128; exec "$@"',
      "sh",
      process.execPath,
      "--input-type=module",
      "-e",
      code,
    ]);
    await starved.exited;
    expect(starved.stdout, starved.stderr).toBe("true");
  },
);
