import { mkdirSync, symlinkSync } from "node:fs";
import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { listing } from "../support/listing.ts";
import { test } from "../support/world.ts";

const write = (path: string, content = "child") => call("write", { path, content });
const LANDED = { status: "completed", changes: { state: "applied" } };

test("dependencies work, a monorepo's package is the workspace's, and ignored files stay put", async ({
  world,
  repo,
}) => {
  repo.commit({ ".gitignore": "node_modules\n.env\ndist\n", "packages/own/index.js": "exports.is = 'old'" });
  repo.write("node_modules/dep/index.js", "exports.is = 'dep'");
  repo.write(".env", "SECRET=1");
  mkdirSync(repo.path("node_modules/@shop"));
  symlinkSync("../../packages/own", repo.path("node_modules/@shop/own"));
  const before = listing(repo.path("node_modules"));
  const { task } = world.script(write("packages/own/index.js", "exports.is = 'new'"), say("Done."));
  const verify = `test "$(node -p "require('dep').is + require('@shop/own').is")" = depnew && test ! -e .env && mkdir dist node_modules/.cache && touch dist/out`;

  const { run, text } = await world.delegate({ task, mode: "worktree", verify });

  expect(run, text).toMatchObject({ ...LANDED, changes: { files: ["packages/own/index.js"] } });
  expect(repo.has("dist")).toBe(false);
  expect(listing(repo.path("node_modules"))).toEqual(before);
});
