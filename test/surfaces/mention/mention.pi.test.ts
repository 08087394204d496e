import { chmodSync } from "node:fs";
import { expect } from "vitest";
import { call, httpError, say } from "../../../src/testing/index.ts";
import { held, storedRuns, textIn, timesIn } from "../../support/held.ts";
import type { Process } from "../../support/process.ts";
import { sample } from "../../support/sample.ts";
import { test } from "../../support/terminal.ts";
import { flow, runFlow } from "../../support/workflow-files.ts";
import { inBackground } from "../../support/world.ts";

const send = (pi: Process, message: string, more = {}) => pi.request({ type: "prompt", message, ...more });
const shown = (pi: Process, type: string, nth = 1) =>
  pi.event((event) => event.type === "message_end" && event.message.customType === type, nth);
const turnsOf = (pi: Process) => pi.events.filter(({ type }) => type === "turn_start").length;

test("a child is started, answered and resumed with no turn of the parent's, which learns it all once", async ({
  world,
  model,
}) => {
  const child = world.script(call("belay_ask", { question: "Which cart?" }), say("Found at 17."));
  model.on("And the basket", say("Basket at 29."));
  const pi = world.startRpc();
  await send(pi, `@scout ${child.task}`);
  expect((await shown(pi, "belay-result")).message.content).toContain("Which cart?");
  await send(pi, "@scout The red one");
  await shown(pi, "belay-result", 2);
  expect(textIn(child.requests[1])).toContain("The red one");
  await send(pi, `@"${child.task}" And the basket`);
  await shown(pi, "belay-result", 3);
  expect(turnsOf(pi)).toBe(0);

  const parent = world.script(say("Seen."));
  await pi.prompt(parent.task);
  const told = ["user started run", "user answered run", "user resumed run", "Found at 17.", "Basket at 29."];
  expect(told.map((text) => timesIn(parent.requests[0], text))).toEqual([1, 1, 1, 1, 1]);
  expect(storedRuns(world)).toHaveLength(1);
});

test("a working parent is not interrupted, and is still woken by its own child that the user steered", async ({
  world,
  model,
}) => {
  const [step, reply] = [held(call("ls", {})), held(say("Launched."))];
  const own = world.script(step.step);
  model.on("Go left", say("Went left."));
  const woken = model.on(/^Report from Belay/, say("Noted."));
  const parent = world.script(inBackground({ task: own.task, agent: "scout", name: "the map" }), reply.step);
  const pi = world.startRpc();
  await send(pi, parent.task);
  await Promise.all([step.asked, reply.asked]);
  await send(pi, "@the map Go left", { streamingBehavior: "steer" });
  await send(pi, `@scout ${world.script(say("Found at 17.")).task}`, { streamingBehavior: "steer" });
  await pi.event(({ method, message }) => method === "notify" && message.includes("completed"));
  reply.release();
  await shown(pi, "belay-result");
  expect(turnsOf(pi)).toBe(2);

  step.release();
  await expect.poll(() => woken.length).toBe(1);
  const told = ["user steered run", "user started run", "Found at 17.", "Went left."];
  expect(told.map((text) => timesIn(woken[0], text))).toEqual([1, 1, 1, 1]);
});

test("a run of another process is steered, and its result comes here too", async ({ world, model }) => {
  const step = held(call("ls", {}));
  model.on("Go left", say("Went left."));
  const other = world.startBelay(["run", world.script(step.step).task, "--agent", "scout"], {
    ownProcess: true,
  });
  const pi = world.startRpc();
  await step.asked;
  await send(pi, `@${storedRuns(world)[0].id} Go left`);
  step.release();
  expect((await shown(pi, "belay-result")).message.content).toContain("Went left.");
  expect(await other.exited).toMatchObject({ code: 0 });
  expect(turnsOf(pi)).toBe(0);
});

test("a refusal gives the text back, and what is no mention reaches the model as it is", async ({
  world,
  model,
  repo,
}) => {
  repo.write("planner", "a file\n");
  world.extension("relay", 'pi.registerCommand("relay", { handler: async (text) => pi.sendUserMessage(text) });');
  const pi = world.startRpc();
  const images = [{ type: "image", data: "AAAA", mimeType: "image/png" }];
  for (const [typed, why, more] of [
    ["@scout", "Write a task", {}],
    ["@scout look", "only text", { images }],
    ["@agent:scuot look", "scuot", {}],
  ] as const) {
    await send(pi, typed, more);
    await pi.event(({ method, text }) => method === "set_editor_text" && text.trim() === typed);
    await pi.event(({ notifyType, message }) => notifyType === "error" && message.includes(why));
  }
  expect(turnsOf(pi)).toBe(0);

  for (const typed of ["@planner is it a file", "@nobody is here", "/relay @scout from an extension"]) {
    const text = typed.replace("/relay ", "");
    const requests = model.on(text, say("Mine."));
    await pi.prompt(typed);
    expect(requests[0].messages.at(-1)?.text).toBe(text);
  }
  const requests = model.on("@scout from a child", say("Mine."));
  await world.startRpc({ env: { BELAY_DEPTH: "1" } }).prompt("@scout from a child");
  expect(requests).toHaveLength(1);
  expect(storedRuns(world)).toEqual([]);
});

const SIZES = [
  { columns: 80, rows: 24 },
  { columns: 140, rows: 40 },
];

test.for(sample(SIZES, 2))("in a terminal of $columns by $rows", async (size, { world, model, repo, openPi }) => {
  // Pi finds files with `fd`, which not every machine has. Its last argument is what was typed.
  chmodSync(world.agent.write("bin/fd", '#!/bin/sh\nfor last; do :; done\nls | grep -i -e "$last"\n'), 0o755);
  repo.commit({ "scan.js": "", "disc.js": "" });
  const reply = held(say("Parent done."));
  model.on("Find the cart", call("belay_ask", { question: "Which cart?" }), say("In cart.js.\n\nAlso in **shop.js**."));
  const pi = openPi([world.script(reply.step).task], size);
  await reply.asked;
  pi.type("@sc");
  await pi.shows(/→ scan\.js.*\n +@scout +start: .*\n +disc\.js/);
  pi.keys("Down", "Tab", "Enter");
  await pi.shows(/Write a task for scout.*─\n@scout *\n/s);
  pi.type("Find the cart");
  pi.keys("Enter");
  await pi.shows('Started "Find the cart" (scout). To say more: @');
  reply.release();
  await pi.shows(/Parent done.*Which cart\?/s);
  pi.type("@fi");
  await pi.shows(/→ @"Find the cart" +answer: Which cart\?/);
  pi.keys("Tab");
  pi.type("The red one");
  pi.keys("Enter");
  await pi.shows(/@"Find the cart" The red one\s+Answered "Find the cart".*Also in shop\.js/s);
});

test("a step's result is shown, with the way to go on with its workflow", async ({ world, model }) => {
  model.on(/^Look/, httpError(400));
  model.on(/Try again/, say("Found at 17."));
  flow(world, 'await scout("Look", { name: "Part A" });');
  const hint = `/belay workflow resume ${(await runFlow(world)).json.id}`;
  const pi = world.startRpc();
  await send(pi, '@"Part A" Try again');
  const { outcome } = (await shown(pi, "belay-mention")).message.details;
  expect(outcome).toContain('Resumed "Part A"');
  expect(outcome).toContain(hint);
  expect((await shown(pi, "belay-result")).message.content).toContain("Found at 17.");
  await send(pi, "/belay resume last Try again");
  await pi.event(
    (event) => event.method === "notify" && /^Resumed \w+\./.test(event.message) && event.message.includes(hint),
  );
  expect(turnsOf(pi)).toBe(0);
});

test("an agent's name answers a question that was open when Pi quit", async ({ world, model }) => {
  const child = world.script(call("belay_ask", { question: "Which colour?" }), say("Unanswered."));
  model.on(/green/, say("Painted."));
  const first = world.startRpc();
  // Pi keeps a session only once its model has spoken.
  await first.prompt(world.script(say("Hello.")).task);
  await send(first, `@scout ${child.task}`);
  await shown(first, "belay-result");
  await first.quit();
  const pi = world.startRpc({ args: ["-c"] });
  await send(pi, "@scout green");
  expect((await shown(pi, "belay-mention")).message.details.outcome).toMatch(/^Answered/);
  await pi.event((event) => event.type === "message_end" && String(event.message.content).includes("Painted."));
  expect(storedRuns(world)).toHaveLength(1);
});
