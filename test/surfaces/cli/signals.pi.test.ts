import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Store } from "../../../src/store/store.ts";
import { say } from "../../../src/testing/index.ts";
import { write } from "../../support/child-run.ts";
import { BELAY, test } from "../../support/world.ts";

const FILES = 1500;

test("a signal in the middle of belay apply or undo leaves the tree whole or untouched", async ({ world, repo }) => {
  const store = new Store(world.agent.root);
  repo.commit({ "many/kept": "" });
  // With a `verify`, an apply goes through a Pi of its own, which has other handlers.
  const { task } = world.script(write("many/0.txt"), say("Done."));
  const { id, workspace } = (await world.delegate({ task, mode: "worktree", apply: false, verify: "true" })).run;
  for (let n = 1; n < FILES; n++) writeFileSync(join(workspace, "many", `${n}.txt`), `${n}\n`);

  /** Signals the whole process group, as a terminal does, from the first change in `folder` on. */
  const interrupt = async (command: string, signal: string, folder: string, isRepeated: boolean) => {
    const [verb, ...flags] = command.split(" ");
    const watcher = watch(repo.path(folder));
    const belay = spawn(process.execPath, [BELAY, verb, id, ...flags], {
      cwd: repo.root,
      env: world.env,
      detached: true,
    });
    const exited = once(belay, "exit");
    await once(watcher, "change");
    const send = () => belay.exitCode === null && belay.signalCode === null && process.kill(-belay.pid, signal);
    send();
    const again = isRepeated ? setInterval(send, 2) : undefined;
    await exited;
    clearInterval(again);
    watcher.close();

    const written = readdirSync(repo.path("many")).length - 1;
    expect([0, FILES], `${signal} in ${command}`).toContain(written);
    expect(readdirSync(repo.root).sort()).toEqual([".git", "README.md", "many"]);
    expect(store.read(id).changes.state === "applied").toBe(written === FILES);
    if (written !== (verb === "apply" ? FILES : 0)) expect(await world.belay(verb, id)).toMatchObject({ code: 0 });
  };

  await interrupt("apply --no-verify", "SIGINT", "many", true);
  await interrupt("undo", "SIGTERM", "many", false);
  await interrupt("apply", "SIGTERM", "many", true);
  await interrupt("undo", "SIGHUP", ".", false);
  await interrupt("apply", "SIGHUP", "many", true);
});
