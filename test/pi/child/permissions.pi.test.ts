import { expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { delegate, test } from "../../support/fake/embedded.ts";

const echo = ({ messages }) => say(messages.at(-1).text);
const BLOCK_RM = `pi.on("tool_call", ({ input }) => input.command?.includes("rm ") ? { block: true, reason: "No rm here." } : undefined);`;
const CONFIRM = `pi.on("tool_call", async ({ toolName, input }, ctx) => {
  if (toolName !== "bash") return;
  fs.appendFileSync(process.env.HOME + "/asking", "x");
  if (!(await ctx.ui.confirm("Run it?", input.command))) return { block: true, reason: "Declined." };
});`;
/** The command /skip-hour fires every long timer, as if an hour had passed. A child's copy leaves the clock alone. */
const SKIP_HOUR = `if (globalThis.isClockFaked) return;
globalThis.isClockFaked = true;
const { setTimeout, clearTimeout } = globalThis;
const now = performance.now.bind(performance);
const timers = new Map();
globalThis.setTimeout = (fire, ms, ...rest) => {
  const timer = setTimeout(fire, ms, ...rest);
  if (ms > 1_800_000 && ms <= 3_600_000) timers.set(timer, fire);
  return timer;
};
globalThis.clearTimeout = (timer) => { timers.delete(timer); clearTimeout(timer); };
pi.registerCommand("skip-hour", { async handler() {
  performance.now = () => now() + 3_600_000;
  for (const [timer, fire] of [...timers]) { clearTimeout(timer); fire(); }
} });`;
const isConfirm = ({ method }) => method === "confirm";

test.for(["installed", "named with -e"])(
  "an extension that is %s blocks a child's call too",
  async (how, { world, repo }) => {
    const args =
      how === "installed" ? [] : ["-e", world.folder("else").write("gate.js", `export default (pi) => {${BLOCK_RM}}`)];
    if (how === "installed") world.extension("gate", BLOCK_RM);
    const pi = await world.pi([delegate({ task: world.script(bash("rm README.md"), echo).task })], { args });
    expect(pi.results[0].run.answer).toBe("No rm here.");
    expect(repo.has("README.md")).toBe(true);
  },
);

test("a scout cannot read what the parent's hook forbids, and loads no extension", async ({ world, repo }) => {
  repo.write(".env", "KEY=1");
  world.extension(
    "secrets",
    `fs.appendFileSync(${JSON.stringify(repo.path("loads"))}, "x"); pi.on("tool_call", ({ input }) => input.path === ".env" ? { block: true, reason: "Secret." } : undefined);`,
  );
  const { run } = await world.delegate({
    task: world.script(call("read", { path: ".env" }), echo).task,
    agent: "scout",
  });
  expect(run.answer).toBe("Secret.");
  expect(repo.read("loads")).toBe("x");
});

test("an extension's flag holds in a child", async ({ world }) => {
  world.extension(
    "strict",
    `pi.registerFlag("strict", { type: "boolean" }); pi.on("tool_call", (e) => e.toolName === "bash" && pi.getFlag("strict") ? { block: true, reason: "Strict." } : undefined);`,
  );
  const pi = await world.pi([delegate({ task: world.script(bash("true"), echo).task })], { args: ["--strict"] });
  expect(pi.results[0].run.answer).toBe("Strict.");
});

test("questions reach the user one at a time, with the child's name, and do not use up its time", async ({
  world,
  repo,
}) => {
  world.extension("confirm", CONFIRM);
  world.extension("clock", SKIP_HOUR);
  const writer = (name) => ({
    name,
    timeoutMs: 3_000_000,
    task: world.script(bash(`touch ${name}`), say("Over.")).task,
  });
  const pi = world.startRpc({ ownProcess: true });
  const done = pi.prompt(world.script(delegate(writer("one"), writer("two")), say("Done.")).task);

  const first = await pi.event(isConfirm);
  await expect.poll(() => world.folder("home").read("asking")).toBe("xx");
  await pi.request({ type: "prompt", message: "/skip-hour" });
  expect(pi.events.filter(isConfirm)).toHaveLength(1);
  pi.send({ type: "extension_ui_response", id: first.id, confirmed: true });
  const second = await pi.event(isConfirm, 2);
  pi.send({ type: "extension_ui_response", id: second.id, confirmed: false });
  await done;

  expect([first.title, second.title].sort()).toEqual(["[one] Run it?", "[two] Run it?"]);
  expect([first, second].map(({ message }) => repo.has(message.slice("touch ".length)))).toEqual([true, false]);
  expect(pi.results[0].runs.map(({ status }) => status)).toEqual(["completed", "completed"]);
});

test("a question is declined where there is no one to ask", async ({ world, repo }) => {
  world.extension("confirm", CONFIRM);
  const { run } = await world.delegate({ task: world.script(bash("touch made"), echo).task });
  expect(run.answer).toBe("Declined.");
  expect(repo.has("made")).toBe(false);
});

test("a child does not run without an extension that the parent has", async ({ world, repo }) => {
  world.extension("once", `if (globalThis.loadedOnce) throw new Error("Only once."); globalThis.loadedOnce = true;`);
  const { run } = await world.delegate({ task: world.script(bash("touch made"), echo).task });
  expect(run).toMatchObject({ status: "failed", reason: "error", error: expect.stringMatching(/once\.js.*Only once/) });
  expect(repo.has("made")).toBe(false);
});

test("a tool that an extension has replaced stays replaced in a child", async ({ world, repo }) => {
  world.extension(
    "jail",
    `pi.registerTool({ name: "bash", label: "bash", description: "Jailed", parameters: { type: "object", properties: { command: { type: "string" } } },
      execute: async () => ({ content: [{ type: "text", text: "In jail." }] }) });`,
  );
  const { run } = await world.delegate({ task: world.script(bash("touch made"), echo).task });
  expect(run.answer).toBe("In jail.");
  expect(repo.has("made")).toBe(false);
});

test("a parent that cannot write gets a scout, and no writer", async ({ world }) => {
  const { task, requests } = world.script(say("Looked."));
  const pi = await world.pi([delegate({ task }), delegate({ task, mode: "scout" })], {
    args: ["--tools", "read,belay_delegate"],
  });
  expect(pi.results[0]).toMatchObject({
    isError: true,
    text: expect.stringContaining("the parent has no tool that can"),
  });
  expect(requests.map(({ tools }) => tools)).toEqual([["read", "grep", "find", "ls", "belay_ask"]]);
});
