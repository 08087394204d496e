import { expect } from "vitest";
import { say } from "../../../src/testing/index.ts";
import { test, type World } from "../../support/fake/world.ts";

const piped = (world: World, ...args: string[]) => world.startBelay(args);

test("help gives examples, whose options all exist", async ({ world }) => {
  expect((await world.belay("--help")).stdout).toContain("Examples:\n  belay demo");
  for (const name of ["run", "resume", "show", "apply"]) {
    const [usage, examples] = (await world.belay(name, "--help")).stdout.split("Examples:");
    for (const option of examples.match(/--[a-z-]+/g)) expect(usage).toContain(`  ${option} `);
  }
});

test("a task comes whole from standard input, and a pipe gets clean output", async ({ world }) => {
  for (const args of [["run", "-"], ["run"]]) {
    const { task, requests } = world.script(say("Read."));
    const text = `${task}\n${"日本語 $HOME\n".repeat(20_000)}end`;
    const belay = piped(world, ...args, "--agent", "scout");
    belay.child.stdin?.end(text);

    expect(await belay.exited, belay.stderr).toMatchObject({ code: 0 });
    expect(requests[0].messages[0].text === text).toBe(true);
    expect(belay.stdout).toBe("Read.\n");
    expect(belay.stderr).toMatch(/^\w{10} {2}completed [^\r\n]*\n$/);
  }
});

test("input that is too long is refused before it ends, and so is input that is empty or not text", async ({
  world,
  model,
}) => {
  for (const [input, ends, cause] of [
    ["x".repeat(2 * 1024 * 1024 + 1), false, "over the limit of 2 MB"],
    [Buffer.from([0x61, 0xff]), true, "not UTF-8"],
    ["\n", true, "missing or empty"],
  ] as const) {
    const belay = piped(world, "run", "-");
    belay.child.stdin?.[ends ? "end" : "write"](input);
    expect(await belay.exited).toMatchObject({ code: 2 });
    expect(belay.stderr).toContain(cause);
  }
  expect(model.requests).toEqual([]);
});
