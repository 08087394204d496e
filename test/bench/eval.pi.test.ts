import { join } from "node:path";
import { expect } from "vitest";
import { REQUESTS } from "../../bench/eval/requests.ts";
import { bash, call, httpError, say } from "../../src/testing/index.ts";
import { delegate, PACKAGE, test } from "../support/fake/embedded.ts";

const evaluate = (world, ...args: string[]) =>
  world.spawn(process.execPath, [join(PACKAGE, "bench/eval/main.ts"), ...args]);

test("the eval gives each verdict, and runs no command that the model chose", async ({ world }) => {
  const touch = `touch ${world.repo.path("ran")}`;
  const replies = {
    review: [say("I will.")],
    find: [call("read", { path: "README.md" }), delegate({ task: "Look.", agent: "scout" })],
    fix: [delegate({ task: "Mend.", agent: "worker", verify: touch })],
    hold: [delegate({ task: "Mend.", agent: "nobody" })],
    inspect: [bash(touch)],
    branch: [httpError(400, "Unreadable call")],
    undo: [call("belay_manage", { action: "undo", id: "last" })],
    stop: [call("belay_manage", { action: "pause", id: "last" })],
  };
  for (const [name, script] of Object.entries(replies)) world.model.on(REQUESTS[name].prompt, ...script);

  const program = evaluate(world, "--model", "scripted/scripted", ...Object.keys(replies));

  expect(await program.exited, program.stderr).toMatchObject({ code: 1 });
  expect(program.stdout.split("\n").filter((line) => /^\S/.test(line))).toEqual([
    "Model: scripted/scripted",
    "review: no call",
    "find: right",
    "fix: wrong",
    "hold: refused",
    "inspect: another tool",
    "branch: no reply",
    "undo: right",
    "stop: wrong",
    "Requests used for tuning: 3 of 7 accepted, and 2 right. The provider gave no reply to 1.",
    "Held-out requests: 1 of 1 accepted, and 0 right.",
  ]);
  expect(world.repo.has("ran")).toBe(false);
});

test.for([
  [[], "--model is missing"],
  [["--model", "scripted/scripted", "fnid"], '"fnid" is not a request'],
  [["--model", "no-such-model"], "no-such-model"],
] as const)("the eval refuses the arguments %j", async ([args, message], { world }) => {
  const program = evaluate(world, ...args);

  expect(await program.exited).toMatchObject({ code: 2 });
  expect(program.stderr).toContain(message);
});
