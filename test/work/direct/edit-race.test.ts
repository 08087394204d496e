import { chmodSync } from "node:fs";
import { expect } from "vitest";
import { call, say } from "../../../src/testing/index.ts";
import { delegate, test } from "../../support/fake/world.ts";

test("a direct child's edit does not replace what someone wrote after it read the file", async ({ world, repo }) => {
  repo.commit({ list: "apples\n" });
  // The checkpoint comes between the tool's reading and its writing.
  const bin = world.folder("bin");
  const meanwhile = `[ -e '${bin.path("armed")}' ] && rm '${bin.path("armed")}' && echo mine >> '${repo.path("list")}'`;
  const git = `#!/bin/sh\ncase "$*" in *fast-import*) ${meanwhile};; esac\nPATH='${world.env.PATH}' exec git "$@"\n`;
  chmodSync(bin.write("git", git), 0o755);
  const edit = call("edit", { path: "list", edits: [{ oldText: "apples", newText: "pears" }] });
  const child = world.script(() => bin.write("armed", "") && edit, edit, say("Edited."));

  const pi = await world.pi([delegate({ task: child.task })], { env: { PATH: `${bin.root}:${world.env.PATH}` } });
  expect(repo.read("list")).toBe("pears\nmine\n");
  expect(child.requests[1].messages.at(-1).text).toContain("changed while");
  await world.belay("undo", pi.results[0].run.id);
  expect(repo.read("list")).toBe("apples\nmine\n");
});
