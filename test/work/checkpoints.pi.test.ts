import { expect } from "vitest";
import { bash, call, type Step, say } from "../../src/testing/index.ts";
import { listing } from "../support/listing.ts";
import { delegate, test, type World } from "../support/world.ts";

const write = (path: string, content: string) => call("write", { path, content });

async function writer(world: World, steps: Step[], options = {}) {
  const { task } = world.script(...steps, say("Wrote."));
  const { run, text } = (await world.pi([delegate({ task })], options)).results[0];
  expect(run, text).toMatchObject({ status: "completed", changes: { state: "applied" } });
  return run;
}

async function succeeds(world: World, args: string[], options = {}) {
  const belay = world.startBelay(args, options);
  expect(await belay.exited, belay.stderr).toMatchObject({ code: 0 });
  return belay.stdout;
}

test("diff prints the child's changes alone, as a patch that git applies", async ({ world, repo }) => {
  repo.write("README.md", "the user's uncommitted edit\n");
  const before = listing(repo.root);
  const run = await writer(world, [write("a", "a\n"), bash(String.raw`printf '\0\377' > b; echo more >> README.md`)]);
  const patch = world.folder("out").write("patch", await succeeds(world, ["diff", run.id]));
  repo.git("apply", "--reverse", patch);
  expect(listing(repo.root)).toEqual(before);
});
