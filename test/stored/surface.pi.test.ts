import { readFileSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/fake/embedded.ts";
import { surfaceOf } from "./surface.ts";

const FILE = new URL("surface.txt", import.meta.url);
// Read now, since the world replaces the environment.
const KEEP = process.env.KEEP_SURFACE;
const promised = () => new Set(readFileSync(FILE, "utf8").split(/\r?\n/).filter(Boolean));

test("the public surface has lost nothing, and all of it is on record", async ({ world }) => {
  const surface = await surfaceOf(world);
  // This only ever adds, so it cannot hide a removal.
  if (KEEP) writeFileSync(FILE, `${[...promised().union(surface)].sort().join("\n")}\n`);

  const lost = "Users rely on these, and they were removed or changed. Put them back, and add the new form beside them";
  expect.soft([...promised().difference(surface)], lost).toEqual([]);
  const added = "These are new. To promise them to users, run: KEEP_SURFACE=1 npm test -- test/stored/surface";
  expect.soft([...surface.difference(promised())], added).toEqual([]);
});
