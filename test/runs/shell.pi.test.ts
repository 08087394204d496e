import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { expect } from "vitest";
import { bash, call, say, silence } from "../../src/testing/index.ts";
import { BELAY, sandboxTest, test, type World } from "../support/fake/embedded.ts";
import { sample } from "../support/sample.ts";
import { hasSandbox } from "../support/sandbox.ts";
import { Terminal, test as terminalTest } from "../support/terminal.ts";

const having = (text: string) => expect.stringContaining(text);

async function heldRun(world: World, mode: string) {
  const { task } = world.script(call("write", { path: "new.txt", content: "child\n" }), say("Written."));
  const { run } = await world.delegate({ task, mode, apply: false, verify: "grep -q child new.txt" });
  expect(run.changes.state).toBe("held");
  return run;
}

test.for(sample(["auto", "copy"]))(
  "a command sees held work in the %s view, and its edits become the run's",
  async (workspaceView, { world, repo }) => {
    world.settings({ workspaceView });
    repo.commit({ ".gitignore": "deps/\n" });
    repo.write("deps/lib.txt", "installed\n");
    const run = await heldRun(world, "worktree");
    rmSync(dirname(dirname(run.workspace)), { recursive: true });

    const look = await world.belay("shell", "last", "--json", "--", "cat new.txt deps/lib.txt; echo oops >&2; exit 7");
    expect(look).toMatchObject({ code: 7, json: { code: 7, output: "child\ninstalled\noops\n" } });
    expect((await world.belay("show", "last", "--json")).json.evidence).toMatchObject([{ check: "verify", ok: true }]);

    const edit = await world.belay(
      "shell",
      run.id,
      "--",
      "sh",
      "-c",
      'echo "$0" | tee mine.txt deps/lib.txt',
      "a $b; c",
    );
    expect(edit).toMatchObject({ code: 0, stdout: "a $b; c\n", stderr: having("held: mine.txt, new.txt") });
    expect([repo.has("mine.txt"), repo.read("deps/lib.txt")]).toEqual([false, "installed\n"]);
    expect((await world.belay("show", "last", "--json")).json.evidence).toEqual([]);

    expect((await world.belay("apply", "last")).code).toBe(0);
    expect([repo.read("mine.txt"), repo.read("new.txt")]).toEqual(["a $b; c\n", "child\n"]);
  },
);

sandboxTest(
  "a sandbox run's shell is confined, holds the run, and keeps its edits when interrupted",
  async ({ world }) => {
    const run = await heldRun(world, "sandbox");
    const line = 'echo "[$API_TOKEN]" > seen.txt; echo ready; sleep 600';
    const shell = world.startBelay(["shell", run.id, "--", line], { env: { API_TOKEN: "secret" } });
    await expect.poll(() => shell.stdout).toBe("ready\n");

    expect(await world.belay("apply", run.id)).toMatchObject({ code: 2, stderr: having("in use") });
    expect((await shell.kill("SIGINT")).code).toBeGreaterThan(128);

    expect((await world.belay("diff", run.id)).stdout).toContain("+[]");
    const pi = world.startRpc();
    await pi.request({ type: "prompt", message: `/belay shell ${run.id} cat new.txt; exit 3` });
    await pi.event(({ method, message }) => method === "notify" && message === "child\nExit code 3.");
  },
);

terminalTest.skipIf(!hasSandbox).for(sample(["sandbox", "worktree"]))(
  "an interactive shell of a %s run outlasts Ctrl-C",
  async (mode, { world, openPi: _needsTmux }) => {
    await heldRun(world, mode);
    const terminal = new Terminal(world, [
      "sh",
      "-c",
      '"$@"; echo "code $?"; read x',
      "sh",
      process.execPath,
      BELAY,
      "shell",
      "last",
    ]);
    try {
      await terminal.shows(/leaves it\.\n.*[$#]\s*$/s);
      terminal.type("sh -c 'cat new.txt; sleep 600'\n");
      await terminal.shows(/^child$/m);
      terminal.keys("C-c");
      await terminal.shows(/\^C\n.*[$#]\s*$/s);
      terminal.type("echo x > typed.txt; exit 4\n");
      await terminal.shows(/held: new\.txt, typed\.txt.*code 4/s);
    } finally {
      await terminal.close();
    }
  },
);

test("a run with no view to open is refused, with the way out", async ({ world }) => {
  const done = world.script(bash("true"), say("Done."));
  await world.delegate({ task: done.task, name: "direct" }, { task: done.task, name: "reader", mode: "scout" });
  const busy = world.script(silence());
  const owner = world.startBelay(["run", busy.task, "--mode", "worktree", "--name", "busy"]);
  await expect.poll(() => busy.requests.length).toBe(1);

  const cases = [
    [["direct"], "Use your own shell"],
    [["reader"], "only reads"],
    [["busy", "--", "true"], "pause it first"],
    [["busy", "--json"], "needs a command"],
    [["busy", "--", " "], "is empty"],
  ] as const;
  for (const [args, why] of cases)
    expect(await world.belay("shell", ...args)).toMatchObject({ code: 2, stderr: having(why) });
  await world.belay("stop", "busy");
  await owner.exited;
});
