import { appendFileSync, readdirSync, statSync } from "node:fs";
import { expect } from "vitest";
import { tryLock } from "../../src/base/lock.ts";
import { thisProcess } from "../../src/base/owner.ts";
import { Journal } from "../../src/store/journal.ts";
import { Store } from "../../src/store/store.ts";
import { bash, call, say } from "../../src/testing/index.ts";
import { manage, test, type World } from "../support/world.ts";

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

test("a torn journal line costs only itself, wherever it was cut", ({ world }) => {
  const torn = '\n{"format":1,"end":"a","ok":true,"text":"é"}';
  for (let length = 1; length < Buffer.byteLength(torn); length++) {
    const file = world.agent.path(`journal-${length}.jsonl`);
    new Journal(file).started("a", "first");
    appendFileSync(file, Buffer.from(torn).subarray(0, length));
    const journal = new Journal(file);
    journal.started("b", "second");
    journal.ended("b", true, "done");
    expect(journal.calls()).toEqual([
      { id: "a", summary: "first" },
      { id: "b", summary: "second", result: { ok: true, text: "done" } },
    ]);
  }
});

test("a newer or damaged run.json costs only its run, is left as it is, and the error names it", async ({ world }) => {
  const { task } = world.script(say("Seen."));
  const [good, bad] = (await world.delegate({ task, agent: "scout" }, { task, agent: "scout" })).runs;
  const path = `belay/runs/${bad.id}/run.json`;
  const record = JSON.parse(world.agent.read(path));
  for (const [content, cause] of [
    [JSON.stringify({ ...record, format: 2 }), "has format 2, from a newer pi-belay. Update"],
    [JSON.stringify(record).slice(0, 50), "is damaged. Restore"],
    [JSON.stringify({ ...record, plan: null }), "is damaged. Restore"],
    [JSON.stringify({ ...record, notes: [null] }), "is damaged. Restore"],
    [JSON.stringify({ ...record, id: good.id }), "is damaged. Restore"],
  ]) {
    const stderr = expect.stringContaining(`${world.agent.write(path, content)} ${cause}`);
    const [list, resume] = await Promise.all([world.belay("ls", "--json"), world.belay("resume", bad.id)]);
    expect(list).toMatchObject({ code: 0, stderr, json: [{ id: good.id }] });
    expect(resume).toMatchObject({ code: 2, stderr });
    expect(world.agent.read(path)).toBe(content);
  }
  expect((await world.delegate({ task, agent: "scout" })).run.status).toBe("completed");
});

test("a run whose provider gave no usage is not taken for damaged", async ({ world }) => {
  const { run } = await world.delegate({ task: world.script(say("Seen.")).task, agent: "scout" });
  const store = new Store(world.agent.root);
  store.write({ ...store.read(run.id), usage: { ...run.usage, tokens: NaN, cost: NaN } });
  expect(await world.belay("show", run.id, "--json")).toMatchObject({ code: 0, json: { answer: "Seen." } });
});

test("every stored JSON file has a format version, and is private", async ({ world, repo }) => {
  const state = world.folder("copy");
  // The copy is made during a command, when the claim and the command's own files exist too.
  const { task } = world.script(
    call("write", { path: "a", content: "a\n" }),
    bash("chmod 600 a"),
    bash(`cp -pR ${world.agent.path("belay")} ${state.root}`),
    say("Wrote."),
  );
  const { run } = await world.delegate({ task });
  expect(repo.has("a")).toBe(true);
  const paths = readdirSync(state.root, { recursive: true, encoding: "utf8" }).filter(
    (path) => !/\/(git\/|index$)/.test(path),
  );
  expect(paths).toEqual(expect.arrayContaining([`belay/claims/${run.id}`, `belay/runs/${run.id}/journal.jsonl`]));
  // Pi writes the transcript, in its own format. Its folder keeps it private, as with git's files.
  for (const path of paths.filter((path) => !path.endsWith("session.jsonl"))) {
    const stats = statSync(state.path(path));
    expect(stats.mode & 0o077, path).toBe(0);
    if (!stats.isFile() || path.endsWith(".md")) continue;
    for (const line of state.read(path).trim().split("\n")) expect(JSON.parse(line).format, path).toBe(1);
  }
});

test("of two Pi processes that resume one run, one is refused", async ({ world }) => {
  const { run } = await world.delegate({ task: world.script(say("One.")).task });
  const answer = Promise.withResolvers<{ text: string }>();
  const again = world.script(() => answer.promise);
  const both = [0, 1].map(() =>
    world.startPi([manage("resume", run.id, { message: again.task }), manage("status", run.id)]),
  );
  const refusals = () => both.flatMap(({ results }) => results.slice(0, 1)).filter(({ isError }) => isError);
  await expect.poll(refusals).toMatchObject([{ text: expect.stringContaining(`Run ${run.id} is in use in process`) }]);
  await expect.poll(() => again.requests.length).toBe(1);
  answer.resolve(say("Two."));
  await Promise.all(both.map(({ exited }) => exited));
  expect(again.requests).toHaveLength(1);
  expect((await world.belay("show", run.id, "--json")).json).toMatchObject({ status: "completed", answer: "Two." });
});
