import { expect } from "vitest";
import { say } from "../../../src/testing/index.ts";
import { runChild, write } from "../../support/child-run.ts";
import { test, type World } from "../../support/fake/world.ts";

async function attempts(world: World) {
  const { run } = await runChild(world, [write("a"), write("b")], { mode: "worktree" });
  const retry = async (file: string): Promise<string> => {
    world.model.on(new RegExp(`Write ${file}!`), write(file), say("Retried."));
    return (await world.belay("retry", run.id, "--from", "2", `Write ${file}!`, "--json")).json.id;
  };
  const shown = async (id: string) => (await world.belay("show", id)).stdout;
  return { original: run.id, retry, shown };
}

test("only one attempt at a task is in the checkout", async ({ world, repo }) => {
  const { original, retry, shown } = await attempts(world);
  const first = await retry("c");
  const refused = (applied: string, id: string) => ({
    code: 2,
    stderr: expect.stringContaining(`"belay undo ${applied}", then "belay apply ${id}"`),
  });
  for (const flags of [[], ["--markers"], ["--", "c"]])
    expect(await world.belay("apply", first, ...flags)).toMatchObject(refused(original, first));
  expect(await shown(first)).toContain(`belay undo ${original}, then belay apply ${first}`);
  await world.belay("undo", original);
  await world.belay("apply", first);
  expect(await world.belay("apply", original)).toMatchObject(refused(first, original));
  expect(await shown(await retry("d"))).toContain(`It is held, since run ${first}`);
  expect(["a", "b", "c", "d"].filter((file) => repo.has(file))).toEqual(["a", "c"]);
});

test("a retry names its applied original only while that is so", async ({ world }) => {
  const { original, retry, shown } = await attempts(world);
  const id = await retry("c");
  expect(await shown(id)).toContain("It is held, since");
  await world.belay("undo", original);
  expect(await shown(id)).not.toContain("It is held, since");
});

test("an original that git has taken out of the checkout does not keep its retry out", async ({ world, repo }) => {
  const id = await (await attempts(world)).retry("c");
  repo.git("clean", "-f");
  expect(await world.belay("apply", id)).toMatchObject({ code: 0 });
  expect(["a", "b", "c"].filter((file) => repo.has(file))).toEqual(["a", "c"]);
});
