import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { call, say, silence } from "../../src/testing/index.ts";
import { manage, sandboxTest } from "../support/fake/embedded.ts";
import { held } from "../support/held.ts";

sandboxTest("a run that crashed goes on in its renamed project, with its own commits", async ({ world, repo }) => {
  const last = held(silence());
  const commit = "echo child > a.txt; git add .; git -c user.name=C -c user.email=c@localhost commit -qm Mine";
  const { task } = world.script(call("bash", { command: commit }), last.step);
  const pi = world.startPi([call("belay_delegate", { tasks: [{ task, mode: "sandbox" }] })], { ownProcess: true });
  await last.asked;
  await pi.kill("SIGKILL");
  renameSync(repo.root, join(world.root, "renamed"));
  const renamed = world.folder("renamed");

  const requests = world.model.on(/by a crash/, call("bash", { command: "git log --format=%s" }), say("Done."));
  const [{ run, text }] = (await world.pi([manage("resume", "last")], { cwd: renamed.root })).results;
  expect(run, text).toMatchObject({ status: "completed", changes: { state: "applied" } });
  expect(requests.at(-1).messages.at(-1).text.trim()).toBe("Mine\nCommit");
  expect([renamed.read("a.txt"), existsSync(repo.root)]).toEqual(["child\n", false]);
});
