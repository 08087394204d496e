import { expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { call, say } from "../../src/testing/index.ts";
import { test, type World } from "../support/world.ts";

const write = (path: string, content = path) => call("write", { path, content });
const writer = (world: World, path: string, more = {}, last = say("Done.") as Parameters<World["script"]>[0]) => ({
  task: world.script(write(path), last).task,
  mode: "worktree",
  ...more,
});
const recordOf = ({ id }) => `runs/${id}/run.json`;
const gitIn = (world: World, { checkpoint }, ...args: string[]) =>
  world.repo.git(`--git-dir=${checkpoint.repo}`, ...args);

test("gc leaves a claimed run, prunes once the project is idle, and names a damaged record", async ({ world }) => {
  world.settings({ retainDays: 0 });
  const [gone, claimed] = (await world.delegate(writer(world, "a"), writer(world, "b", { mode: "direct" }))).runs;
  const store = new Store(world.agent.root);
  store.claim(claimed.id);
  expect((await world.belay("gc")).stdout).toBe("Removed 1 spare workspace and 1 finished run.\n");
  expect(gitIn(world, gone, "for-each-ref", "--format=%(refname)", "refs/runs")).toBe(`refs/runs/${claimed.id}\n`);
  expect(gitIn(world, gone, "show", `${gone.checkpoint.commit}:a`)).toBe("a");

  store.release(claimed.id);
  const damaged = world.agent.write(`belay/${recordOf(claimed)}`, "{");
  expect(await world.belay("gc")).toMatchObject({ code: 1, stderr: expect.stringContaining(`${damaged} is damaged`) });
  expect(() => gitIn(world, gone, "cat-file", "-e", gone.checkpoint.commit)).toThrow();
  expect(gitIn(world, claimed, "show", `${claimed.checkpoint.commit}:b`)).toBe("b");
});
