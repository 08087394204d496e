import { existsSync, readdirSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, type ModelRequest, say } from "../../../src/testing/index.ts";
import { sandboxTest as test } from "../../support/fake/world.ts";
import { describeViews } from "../../support/views.ts";

const echo = ({ messages }: ModelRequest) => say(messages.at(-1)?.text ?? "");
const notLanded = (run) => run.warnings.find(({ code }) => code === "not-landed")?.text;

describeViews((view) => {
  test("a stash survives a pause and another writer, one that is left is named, and gc frees it all", async ({
    world,
    repo,
  }) => {
    world.settings({ workspaceView: view(), maxWorktrees: 1 });
    const stash = bash("echo stashed > README.md && git stash");
    const { run } = await world.delegate({
      agent: "builder",
      maxTurns: 2,
      task: world.script(stash, call("ls", {})).task,
    });
    expect(run.status).toBe("paused");

    const other = await world.delegate({
      agent: "builder",
      task: world.script(bash("git stash list | wc -l"), echo).task,
    });
    expect([other.run.answer.trim(), notLanded(other.run), existsSync(run.workspace)]).toEqual(["0", undefined, false]);

    const pop = bash("git stash pop && git commit -qam Mine && echo more > more.txt && git stash -u");
    world.model.on(/Pop it/, pop, say("Done."));
    const { json } = await world.belay("resume", run.id, "Pop it.", "--json");
    expect(json).toMatchObject({ status: "completed", changes: { state: "applied", files: ["README.md"] } });
    expect([repo.read("README.md"), notLanded(json)]).toEqual(["stashed\n", expect.stringContaining(": a stash.")]);

    const [project] = readdirSync(world.agent.path("belay", "projects"));
    const sets = () => readdirSync(world.agent.path("belay", "projects", project ?? "", "history"));
    await world.belay("gc");
    // The shell writes to the real standard output.
    const shell = world.real.startBelay(["shell", run.id, "--", "git stash show --include-untracked --name-only"]);
    await shell.exited;
    expect([shell.stdout, sets().length]).toEqual(["more.txt\n", 1]);
    world.settings({ workspaceView: view(), retainDays: 0 });
    await world.belay("gc");
    expect(sets()).toEqual([]);
  });
});
