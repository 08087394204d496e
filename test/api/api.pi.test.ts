import { cpSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash, call, say, silence } from "../../src/testing/index.ts";
import { holdPoint } from "../support/commands.ts";
import { inProcessTest, PACKAGE, PI, test, type World } from "../support/fake/embedded.ts";
import { timeLimit } from "../support/fake/time-limit.ts";
import { after, textIn } from "../support/held.ts";

const write = (word: string) => call("write", { path: `${word}.txt`, content: `${word}\n` });

function installClient(world: World) {
  world.agent.write("node_modules/.keep", "");
  symlinkSync(PACKAGE, world.agent.path("node_modules", "pi-belay"));
}

/** An extension with `connect`, and `note(key, promise)` to record how a call ended. Returns a reader of the notes. */
function client(world: World, body: string) {
  installClient(world);
  const file = world.agent.write("notes.jsonl", "");
  world.agent.write(
    "extensions/client.ts",
    `import fs from "node:fs";
    import { connect } from "pi-belay/api";
    const note = async (key, promise) => {
      const value = await Promise.resolve(promise).catch((error) => error.name + ": " + error.message);
      fs.appendFileSync(${JSON.stringify(file)}, JSON.stringify([key, value]) + "\\n");
      return value;
    };
    export default function (pi) { ${body} }`,
  );
  const lines = () => world.agent.read("notes.jsonl").split("\n").slice(0, -1);
  return () => Object.fromEntries(lines().map((line) => JSON.parse(line)));
}

inProcessTest(
  "the example's over-time writer pauses whole and resumes, and the parent's model never hears of it",
  async ({ world, repo }) => {
    installClient(world);
    world.agent.write("extensions/.keep", "");
    cpSync(join(PACKAGE, "examples", "timebox.ts"), world.agent.path("extensions", "timebox.ts"));
    world.settings({ graceMs: 200 });
    const limit = timeLimit();
    const writer = world.script(write("one"), after(limit.reach, silence()));
    world.model.on(/Go on\./, call("belay_ask", { question: "Which word?" }), write("two"), say("Both."));
    const pi = world.startRpc();
    const dialog = (method: string) => pi.event((event) => event.method === method);

    pi.send({ type: "prompt", message: `/timebox ${limit.ms / 1000} ${writer.task}` });
    const confirm = await dialog("confirm");

    const [paused] = (await world.belay("ls", "--json")).json;
    expect(paused).toMatchObject({
      status: "paused",
      reason: "timeout",
      changes: { state: "held", files: ["one.txt"] },
    });
    expect(existsSync(repo.path("one.txt"))).toBe(false);
    expect(pi.events.map(({ statusText }) => statusText)).toEqual(expect.arrayContaining(["running", "paused"]));
    pi.send({ type: "extension_ui_response", id: confirm.id, confirmed: true });
    const question = await dialog("input");
    expect(question.title).toBe("Which word?");
    pi.send({ type: "extension_ui_response", id: question.id, value: "two" });
    expect((await dialog("notify")).message).toBe(`${paused.id} completed, changes applied: Both.`);
    expect([repo.read("one.txt"), repo.read("two.txt")]).toEqual(["one\n", "two\n"]);

    const before = world.script(say("Hello."));
    await pi.prompt(before.task);
    await pi.quit();
    const reopened = await world.pi([], { args: ["--continue"] });
    expect(textIn(reopened.requests[0])).toContain(before.task);
    expect(textIn(reopened.requests[0])).not.toContain(paused.id);
  },
);

test("refusals and a version that differs reject, and a child reaches nothing by a copy or a borrowed hook", async ({
  world,
}) => {
  const hold = holdPoint(world.folder("hold"));
  const writer = world.script(bash(`: held; ${hold.command}`), say("Wrote."));
  const scout = world.script(call("ls", {}), say("Looked."));
  const notes = client(
    world,
    `pi.on("tool_call", async ({ toolName }, ctx) => void (await note(toolName, connect(pi, ctx).launch({ task: "x" }))));
    pi.registerCommand("go", { async handler(_text, ctx) {
      const belay = connect(pi, ctx);
      await note("field", belay.launch([{ task: "x" }, { task: "x", mode: "turbo" }]));
      await note("agent", belay.launch({ task: "x", agent: "scuot" }));
      await note("extra", belay.manage({ action: "list", message: "x" }));
      await note("unknown", belay.wait("nothing"));
      await note("noId", belay.wait());
      const emit = (channel, data) => pi.events.emit(channel, Object.assign(data, { version: 0 }));
      await note("version", connect({ events: { emit } }, ctx).launch({ task: "x" }));
      const runs = await belay.launch([{ task: "${writer.task}" }, { task: "${scout.task}", agent: "scout" }]);
      await note("listener", belay.watch(runs[0].id, () => { throw new Error("Mine."); }));
      await belay.watch(runs[0].id, ({ call }) => call && note("call", call));
      await note("answers", Promise.all(runs.map(async ({ id }) => (await belay.wait(id)).answer)));
      await note("count", (await belay.manage({ action: "list" })).runs.length);
    } });`,
  );

  const pi = world.spawn(process.execPath, [PI, "-e", PACKAGE, "-p", "/go"]);
  await expect.poll(() => notes().call, { message: pi.stderr }).toBeDefined();
  await hold.reached();
  hold.release();

  expect(await pi.exited, pi.stderr).toMatchObject({ code: 0 });
  expect(notes()).toEqual({
    field: expect.stringMatching(/^Refusal: Task 2: "mode"/),
    agent: expect.stringMatching(/^Refusal: .*scout/),
    extra: expect.stringMatching(/^Refusal: "list" does not take "message"/),
    unknown: expect.stringMatching(/^Refusal: No run here/),
    noId: expect.stringMatching(/^Refusal: "wait" needs "id"/),
    version: expect.stringContaining("the loaded Belay speaks version 1"),
    listener: "Error: Mine.",
    bash: expect.stringContaining("Belay is not loaded"),
    ls: expect.stringMatching(/^Refusal: Refused by depth/),
    call: expect.stringContaining(": held"),
    answers: ["Wrote.", "Looked."],
    count: 2,
  });
});

test("a call at the session's start works, and says at once when Belay is not loaded", async ({ world }) => {
  const { task } = world.script(say("Early."));
  const notes = client(
    world,
    `pi.on("session_start", async (_event, ctx) => {
      const belay = connect(pi, ctx);
      await note("answer", belay.launch({ task: "${task}", agent: "scout" }).then(async ({ id }) => (await belay.wait(id)).answer));
    });`,
  );
  const start = (...args: string[]) =>
    world.spawn(process.execPath, [PI, ...args, "-p", world.script(say("Hi.")).task]).exited;

  await start();
  expect(notes().answer).toContain("Belay is not loaded");
  await start("-e", world.agent.path("extensions", "client.ts"), "-e", PACKAGE);
  expect(notes().answer).toBe("Early.");
});
