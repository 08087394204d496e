import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { namesIn } from "../../src/base/files.ts";
import { isAlive } from "../../src/base/owner.ts";
import { control } from "../../src/runs/control.ts";
import { Store } from "../../src/store/store.ts";
import { bash, call, say, silence } from "../../src/testing/index.ts";
import { held, textIn } from "../support/held.ts";
import type { Process } from "../support/process.ts";
import { delegate, inBackground, manage, PACKAGE, PI, test, type World } from "../support/world.ts";

const storeOf = (world: World) => new Store(world.agent.root);
const statusOf = (world: World, id: string) => storeOf(world).read(id)?.status;

/** The detached Pi that owns a run. It does not outlive the test. */
function ownerOf(world: World, id: string) {
  const owner = JSON.parse(readFileSync(world.agent.path("belay", "claims", id), "utf8"));
  onTestFinished(() => void (isAlive(owner) && process.kill(owner.pid, "SIGKILL")));
  return { pid: owner.pid as number, ended: () => expect.poll(() => isAlive(owner)).toBe(false) };
}

/** Pi on Belay's source, with a command that hands a run over as the live view does. */
function startPi(world: World, ...args: string[]) {
  const source = (path: string) => JSON.stringify(join(PACKAGE, "src", path));
  const entry = world.folder("entry").path("index.ts");
  world.folder("entry").write(
    "index.ts",
    `import * as sdk from "@earendil-works/pi-coding-agent";
    import * as tui from "@earendil-works/pi-tui";
    import { register } from ${source("surfaces/extension/register.ts")};
    import { detachRun } from ${source("runs/detach.ts")};
    export default function (pi) {
      register(pi, Object.create(sdk, { tui: { value: tui } }), ${JSON.stringify(PACKAGE)});
      pi.registerCommand("away", { handler: (resume, ctx) => detachRun(${JSON.stringify(entry)}, { resume }, ctx.cwd)
        .then(({ run }) => run.status, (error) => error.message).then((text) => ctx.ui.notify("away: " + text)) });
    }`,
  );
  return world.spawn(process.execPath, [PI, "-e", entry, ...args, "--mode", "rpc"], {}, "pipe");
}

async function handOver(pi: Process, id: string): Promise<string> {
  await pi.request({ type: "prompt", message: `/away ${id}` });
  return (await pi.event(({ message }) => String(message).startsWith("away: "))).message;
}

async function deliveredTo(pi: Process): Promise<string[]> {
  const { data } = await pi.request({ type: "get_messages" });
  return data.messages.filter(({ customType }) => customType === "belay-result").map(({ content }) => content);
}

test("a detached run outlives its starter, is steered and paused from outside, and its Pi ends with it", async ({
  world,
  repo,
}) => {
  const temp = world.folder("temp").root;
  world.env.TMPDIR = temp;
  const first = held(bash("echo one > one.txt"));
  const last = held(say("Finished."));
  const { task } = world.script(first.step, silence());
  const steered = world.model.on("Mind the gap.", silence());
  world.model.on(/Go on now\./, last.step);

  const started = await world.belay("run", task, "--detach");
  expect(started).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\w{10}\n$/) });
  const id = started.stdout.trim();
  const owner = ownerOf(world, id);
  await first.asked;
  expect(await world.belay("steer", id, "Mind the gap.")).toMatchObject({ code: 0 });
  first.release();
  await expect.poll(() => steered.length).toBe(1);
  expect(await world.belay("pause", id, "--json")).toMatchObject({
    code: 0,
    json: { status: "paused", reason: "user", changes: { files: ["one.txt"] } },
  });
  await owner.ended();
  expect(await world.belay("pause", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("is paused") });

  expect(await world.belay("resume", id, "Go on now.", "--detach", "--json")).toMatchObject({ code: 0, json: { id } });
  const next = ownerOf(world, id);
  last.release();
  await next.ended();
  expect((await world.belay("show", id, "--json")).json).toMatchObject({ status: "completed", answer: "Finished." });
  expect(repo.read("one.txt")).toBe("one\n");

  expect(await world.belay("run", task, "--detach", "--agent", "nobody")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("nobody"),
  });
  expect(readdirSync(temp).filter((name) => name.startsWith("belay-"))).toEqual([]);
  expect(namesIn(world.agent.path("belay", "requests"))).toEqual([]);
});

test("a child's shell controls no run, and a sender hears of an owner that is deaf or gone", async ({ world }) => {
  const { task, requests } = world.script(silence());
  const { id } = (await world.belay("run", task, "--detach", "--json")).json;
  const { pid } = ownerOf(world, id);
  const store = storeOf(world);
  await expect.poll(() => requests.length).toBe(1);

  for (const args of [
    ["pause", id],
    ["stop", id],
    ["steer", id, "Hello."],
    ["run", task, "--detach"],
  ]) {
    const child = world.startBelay(args, { env: { BELAY_DEPTH: "1" } });
    expect([(await child.exited).code, child.stderr]).toEqual([2, expect.stringContaining("Refused by depth")]);
  }
  world.agent.write(`belay/requests/${id}-1.order`, JSON.stringify({ format: 99, order: { action: "stop" } }));
  await expect.poll(() => world.agent.read(`belay/requests/${id}-1.answer`)).toContain("newer pi-belay");

  process.kill(pid, "SIGSTOP");
  expect(await control(store, id, { action: "stop" }, undefined, 200)).toMatchObject({
    ok: false,
    message: expect.stringContaining(`(process ${pid}) did not take up "stop"`),
  });
  process.kill(pid, "SIGCONT");
  expect(await control(store, id, { action: "steer", message: "Still there?" })).toMatchObject({ ok: true });

  process.kill(pid, "SIGSTOP");
  const pausing = control(store, id, { action: "pause" });
  process.kill(pid, "SIGKILL");
  expect(await pausing).toMatchObject({
    ok: false,
    message: expect.stringContaining("is gone"),
    record: { status: "paused", reason: "crash", inbox: ["Still there?"] },
  });
});

test("steer answers the question of another Pi's child, and belay_manage pauses and stops its runs", async ({
  world,
}) => {
  const asking = world.script(call("belay_ask", { question: "Which one?" }), silence());
  const names = ["paused", "stopped"];
  const others = names.map((name) => ({ name, task: world.script(silence()).task }));
  world.model.on("Report from Belay", say("Noted."));
  const owner = world.startRpc();
  await owner.prompt(world.script(inBackground({ task: asking.task, name: "asks" }, ...others), say("Started.")).task);
  await expect.poll(async () => (await world.belay("show", "asks")).stdout).toContain("Which one?");

  expect((await world.belay("steer", "asks", "The blue one.")).stdout).toContain("Answered.");
  await expect.poll(() => asking.requests.map(textIn).at(1)).toContain("The blue one.");
  const { results } = await world.pi([manage("pause", "paused"), manage("stop", "stopped")]);
  expect(results.map(({ run, isError }) => [run.status, isError])).toEqual(names.map((name) => [name, false]));
  expect(await world.belay("stop", "asks", "--json")).toMatchObject({ code: 0, json: { status: "stopped" } });
});

test("a run handed over from Pi keeps its limits, and its result comes once when the session is next opened", async ({
  world,
  repo,
}) => {
  const guard = world.folder("guard").write(
    "guard.js",
    `export default function (pi) {
      pi.registerFlag("forbid", { type: "string" });
      pi.on("tool_call", ({ input }) => input.command?.includes(pi.getFlag("forbid")) ? { block: true, reason: "Forbidden." } : undefined);
    }`,
  );
  const untrusted = JSON.stringify(repo.path("loaded"));
  repo.write(
    ".pi/extensions/own.js",
    `import fs from "node:fs"; export default () => fs.writeFileSync(${untrusted}, "");`,
  );
  world.agent.write("trust.json", JSON.stringify({ [repo.root]: true }));
  const child = world.script(silence());
  const last = held(say("Finished far away."));
  const resumed = world.model.on(/You were paused/, bash("touch secret.txt"), bash("touch open.txt"), last.step);
  const flags = ["-e", guard, "--forbid", "secret", "--no-approve", "--exclude-tools", "write"];
  const pi = startPi(world, ...flags);
  await pi.prompt(world.script(inBackground({ task: child.task, tools: ["-edit"] }), say("Started.")).task);
  const { id } = pi.results[0].run;
  await expect.poll(() => child.requests.length).toBe(1);

  expect(await handOver(pi, id)).toMatch(/^away: (queued|running)$/);
  const owner = ownerOf(world, id);
  expect(await deliveredTo(pi)).toEqual([]);
  pi.child.stdin?.end();
  await pi.exited;
  await last.asked;
  last.release();
  await owner.ended();

  expect(resumed[0].tools).toEqual(child.requests[0].tools);
  expect(["secret.txt", "open.txt", "loaded"].filter((file) => repo.has(file))).toEqual(["open.txt"]);
  for (let opening = 0; opening < 2; opening++) {
    const again = world.startRpc({ args: ["--continue"] });
    expect(await deliveredTo(again)).toEqual([expect.stringContaining("Finished far away.")]);
    again.child.stdin?.end();
    await again.exited;
  }
});

for (const session of ["open", "reopened"])
  test(`a foreground call returns when its run is handed over, and the ${session} session gets the result`, async ({
    world,
  }) => {
    const child = world.script(silence());
    const last = held(say("Finished far away."));
    world.model.on(/You were paused/, last.step);
    world.model.on("Report from Belay", say("Noted."));
    let pi = startPi(world);
    const prompted = pi.prompt(world.script(delegate({ task: child.task }), manage("wait"), say("It goes on.")).task);
    await expect.poll(() => child.requests.length).toBe(1);
    const [id] = storeOf(world).ids();

    await handOver(pi, id);
    const owner = ownerOf(world, id);
    await prompted;
    expect(pi.results[0].run.status).toMatch(/queued|running/);
    expect(pi.results[1].text).toContain("active in another process");
    if (session === "reopened") {
      pi.child.stdin?.end();
      await pi.exited;
      pi = world.startRpc({ args: ["--continue"] });
      expect(await deliveredTo(pi)).toEqual([]);
    }
    last.release();
    await owner.ended();
    await expect.poll(() => deliveredTo(pi)).toEqual([expect.stringContaining("Finished far away.")]);
  });

test("a hand-over is refused if the new Pi lacks one of the session's extensions", async ({ world }) => {
  const guard = world.extension("guard", "");
  const child = world.script(silence());
  world.model.on("Report from Belay", say("Noted."));
  const pi = startPi(world);
  await pi.prompt(world.script(inBackground({ task: child.task }), say("Started.")).task);
  const { id } = pi.results[0].run;
  rmSync(guard);

  expect(await handOver(pi, id)).toContain(`a new Pi does not load ${guard}`);
  expect(statusOf(world, id)).toBe("paused");
  await expect.poll(() => deliveredTo(pi)).toEqual([expect.stringContaining("paused")]);
});
