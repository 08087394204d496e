import { existsSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, say, silence } from "../../../src/testing/index.ts";
import { shellWord } from "../../../src/text/plain.ts";
import { BELAY, test, type World } from "../../support/fake/embedded.ts";
import { held } from "../../support/held.ts";

const ESCAPE = "\x1b";

/** Runs `belay` on a real terminal, which util-linux's `script` provides. */
function onTerminal(world: World, args: string[], env: NodeJS.ProcessEnv = {}) {
  const command = `exec ${[process.execPath, BELAY, ...args].map(shellWord).join(" ")}`;
  return world.spawn("script", ["-qefc", command, "/dev/null"], { env: { TERM: "xterm", ...env } }, "pipe");
}

test.skipIf(process.platform !== "linux")(
  "a terminal gets progress and colour, Ctrl-C prints the resume command, and NO_COLOR holds",
  async ({ world }) => {
    world.settings({ graceMs: 200 });
    const belay = onTerminal(world, ["run", world.script(bash("sleep 600")).task]);
    await expect.poll(() => belay.stdout).toMatch(/\d+s \w{10} \d turns? .*sleep 600/);

    belay.child.stdin?.write("\x03");

    expect(await belay.exited).toMatchObject({ code: 3 });
    const [{ id }] = (await world.belay("ls", "--json")).json;
    expect(belay.stdout).toContain(`\r${ESCAPE}[K${id}  ${ESCAPE}[33mpaused`);
    expect(belay.stdout).toContain(`belay resume ${id}`);
    const [coloured, plain, dumb, bare] = [
      onTerminal(world, ["ls"]),
      onTerminal(world, ["ls"], { NO_COLOR: "1" }),
      onTerminal(world, ["ls"], { TERM: "dumb" }),
      onTerminal(world, ["run"]),
    ];
    await Promise.all([coloured, plain, dumb, bare].map(({ exited }) => exited));
    expect(coloured.stdout).toContain(`${ESCAPE}[33mpaused`);
    for (const { stdout } of [plain, dumb, await world.belay("ls")]) expect(stdout).toContain(`${id}  paused`);
    expect(bare.stdout).toContain("The task is missing");
  },
);

test("show --follow names the calls of another process's run and ends with it, and --html exports it", async ({
  world,
  repo,
}) => {
  const reply = held(say("All done."));
  world.startBelay(["run", world.script(bash("echo first"), reply.step).task]);
  await reply.asked;

  const follower = world.startBelay(["show", "last", "--follow"]);
  await expect.poll(() => follower.stderr).toMatch(/^1\. .*echo first\n$/);
  expect(follower.stdout).toBe("");
  reply.release();

  expect(await follower.exited).toMatchObject({ code: 0 });
  expect(follower.stdout).toMatch(/completed.*\n\nAll done\.\n$/s);
  const { json } = await world.belay("show", "last", "--html", "--json");
  expect(json.html).toBe(repo.path(`belay-${json.id}.html`));
  const data = /id="session-data"[^>]*>([^<]+)/.exec(readFileSync(json.html, "utf8"))[1];
  expect(Buffer.from(data, "base64").toString()).toMatch(/echo first.*All done\./s);
  expect((await world.belay("show", "last", "--html", "@my page.html")).stdout).toBe(`${repo.path("@my page.html")}\n`);
  expect(existsSync(repo.path("@my page.html"))).toBe(true);
  expect(await world.belay("show", "last", "--html", "no/such.html")).toMatchObject({ code: 2, stdout: "" });
});

test("with --json an interrupt still prints the resume command, and a follower exits with the run's code", async ({
  world,
}) => {
  world.settings({ graceMs: 200 });
  const { task, requests } = world.script(bash("true"), silence());
  const belay = world.startBelay(["run", task, "--json"], { ownProcess: true });
  await expect.poll(() => requests.length).toBe(2);
  const follower = world.startBelay(["show", "last", "--follow", "--json"]);
  await expect.poll(() => follower.stderr).toContain("true");

  await belay.kill("SIGINT");

  expect(belay.stderr).toContain(`belay resume ${JSON.parse(belay.stdout).id}`);
  expect(await follower.exited).toMatchObject({ code: 3 });
});

test("piped input beside a task is not dropped in silence", async ({ world }) => {
  const command = [process.execPath, BELAY, "run", world.script(say("Here.")).task].map(shellWord).join(" ");
  const belay = world.spawn("sh", ["-c", `echo more | ${command}`]);
  expect(await belay.exited).toMatchObject({ code: 0 });
  expect(belay.stderr).toContain("the piped input is not read");
});
