import { globSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { expect, onTestFinished, vi } from "vitest";
import { namesIn } from "../../src/base/files.ts";
import { isAlive } from "../../src/base/owner.ts";
import { bash, call, say, silence } from "../../src/testing/index.ts";
import { isRunning } from "../support/commands.ts";
import { openLiveView } from "../support/fake/live-view.ts";
import { delegate, test as fakeTest, inBackground, manage } from "../support/fake/world.ts";
import { held, storedRuns, textIn } from "../support/held.ts";
import { sample } from "../support/sample.ts";
import { type Terminal, test } from "../support/terminal.ts";
import type { World } from "../support/world.ts";

const having = (text: string) => expect.stringContaining(text);

/** The detached Pi that owns a run. It does not outlive the test. */
function ownerOf(world: World, id: string) {
  const owner = JSON.parse(readFileSync(world.agent.path("belay", "claims", id), "utf8"));
  onTestFinished(() => void (isAlive(owner) && process.kill(owner.pid, "SIGKILL")));
  return { pid: owner.pid as number, ended: () => expect.poll(() => isAlive(owner)).toBe(false) };
}

/** Presses the live view's key that hands the selected run over to a Pi of its own. */
async function handOver(pi: Terminal) {
  await pi.shows("Started.");
  pi.type("/belay");
  pi.keys("Enter");
  await pi.shows("esc close");
  pi.keys("b");
}

/** The results that Belay has added to the parent's session. */
const delivered = (world: World): string[] =>
  globSync(world.agent.path("sessions/*/*.jsonl"))
    .flatMap((file) => readFileSync(file, "utf8").split("\n").slice(0, -1))
    .map((line) => JSON.parse(line))
    .filter(({ type, customType }) => type === "custom_message" && customType === "belay-result")
    .map(({ content }) => content);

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

fakeTest(
  "a child's shell controls no run, and a sender hears of an owner that is deaf or gone",
  async ({ world, clock }) => {
    const { task, requests } = world.script(silence());
    const { id } = (await world.belay("run", task, "--detach", "--json")).json;
    const { pid } = ownerOf(world, id);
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

    rmSync(world.agent.path(`belay/requests/${id}-1.answer`));
    const sent = () => expect.poll(() => namesIn(world.agent.path("belay/requests"))).toHaveLength(1);

    process.kill(pid, "SIGSTOP");
    const stopping = world.belay("stop", id);
    await sent();
    const now = performance.now.bind(performance);
    const later = vi.spyOn(performance, "now").mockImplementation(() => now() + 60_000);
    onTestFinished(() => later.mockRestore());
    clock.advance(0);
    expect(await stopping).toMatchObject({ code: 1, stderr: having(`(process ${pid}) did not take up "stop"`) });
    expect((await stopping).stderr).toContain(`kill -CONT ${pid}`);
    process.kill(pid, "SIGCONT");
    expect(await world.belay("steer", id, "Still there?")).toMatchObject({ code: 0 });

    process.kill(pid, "SIGSTOP");
    const pausing = world.belay("pause", id);
    await sent();
    process.kill(pid, "SIGKILL");
    expect(await pausing).toMatchObject({ code: 1, stderr: having("is gone") });
    expect(storedRuns(world)).toMatchObject([{ status: "paused", reason: "crash", inbox: ["Still there?"] }]);
  },
);

test("steer answers the question of another Pi's child, and belay_manage pauses and stops its runs", async ({
  world,
}) => {
  const asking = world.script(call("belay_ask", { question: "Which one?" }), silence());
  const names = ["paused", "stopped"];
  const others = names.map((name) => ({ name, task: world.script(silence()).task }));
  world.model.on("Report from Belay", say("Noted."));
  const owner = world.startRpc();
  await owner.prompt(world.script(inBackground({ task: asking.task, name: "asks" }, ...others), say("Started.")).task);
  await expect.poll(() => JSON.stringify(storedRuns(world))).toContain("Which one?");
  expect((await world.belay("show", "asks")).stdout).toContain("Which one?");

  expect((await world.belay("steer", "asks", "The blue one.")).stdout).toContain("Answered.");
  await expect.poll(() => asking.requests.map(textIn).at(1)).toContain("The blue one.");
  const { results } = await world.pi([manage("pause", "paused"), manage("stop", "stopped")]);
  expect(results.map(({ run, isError }) => [run.status, isError])).toEqual(names.map((name) => [name, false]));
  expect(await world.belay("stop", "asks", "--json")).toMatchObject({ code: 0, json: { status: "stopped" } });
});

test("a run handed over from Pi keeps its limits, and its result comes once when the session is next opened", async ({
  world,
  repo,
  openPi,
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
  const pi = openPi([
    ...flags,
    world.script(inBackground({ task: child.task, tools: ["-edit"] }), say("Started.")).task,
  ]);
  await expect.poll(() => child.requests.length).toBe(1);

  await handOver(pi);
  await pi.shows("Detached.");
  const owner = ownerOf(world, storedRuns(world)[0].id);
  pi.keys("q");
  await expect.poll(() => pi.screen()).not.toContain("esc close");
  pi.keys("C-d");
  await expect.poll(() => isRunning(pi.pid)).toBe(false);
  await last.asked;
  last.release();
  await owner.ended();

  expect(delivered(world)).toEqual([]);
  expect(textIn(resumed[0])).toContain(child.task);
  expect(resumed[0].tools).toEqual(child.requests[0].tools);
  expect(["secret.txt", "open.txt", "loaded"].filter((file) => repo.has(file))).toEqual(["open.txt"]);
  for (let opening = 0; opening < 2; opening++) {
    const again = world.startRpc({ args: ["--continue"] });
    await again.request({ type: "get_state" });
    await again.quit();
    expect(delivered(world)).toEqual([having("Finished far away.")]);
  }
});

fakeTest.for(sample(["reopened", "open"]))(
  "a foreground call returns when its run is handed over, and the %s session gets the result",
  async (session, { world }) => {
    const child = world.script(silence());
    const last = held(say("Finished far away."));
    world.model.on(/You were paused/, last.step);
    world.model.on("Report from Belay", say("Noted."));
    const pi = world.startTui();
    const prompted = pi.prompt(world.script(delegate({ task: child.task }), manage("wait"), say("It goes on.")).task);
    await expect.poll(() => child.requests.length).toBe(1);

    const view = await openLiveView(pi);
    view.keys("b");
    await view.shows("Detached.");
    view.keys("q");
    const owner = ownerOf(world, storedRuns(world)[0].id);
    await prompted;
    expect(pi.results[0].run.status).toMatch(/queued|running/);
    expect(pi.results[1].text).toContain("active in another process");
    if (session === "reopened") {
      await pi.quit();
      await world.startRpc({ args: ["--continue"] }).request({ type: "get_state" });
    }
    expect(delivered(world)).toEqual([]);
    last.release();
    await owner.ended();
    await expect.poll(() => delivered(world)).toEqual([having("Finished far away.")]);
  },
);

test("a hand-over is refused if the new Pi lacks one of the session's extensions", async ({ world, openPi }) => {
  const guard = world.extension("guard", "");
  const child = world.script(silence());
  world.model.on("Report from Belay", say("Noted."));
  const pi = openPi([world.script(inBackground({ task: child.task }), say("Started.")).task], { columns: 240 });
  await expect.poll(() => child.requests.length).toBe(1);
  rmSync(guard);

  await handOver(pi);

  await pi.shows(`a new Pi does not load ${guard}`);
  expect(storedRuns(world)).toMatchObject([{ status: "paused" }]);
  await expect.poll(() => delivered(world)).toEqual([having("paused")]);
});
