import { expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { write } from "../../support/child-run.ts";
import { holdPoint } from "../../support/commands.ts";
import { edit, read, succeeds } from "../../support/edits.ts";
import { inBackground, manage, test } from "../../support/fake/embedded.ts";
import { after } from "../../support/held.ts";

test("what the parent writes during a background child's command is not the child's", async ({ world, repo }) => {
  const hold = holdPoint(world.folder("hold"));
  const child = world.script(bash(`${hold.command}; echo a > own; touch ../ended`), say("Ran."));
  const { results } = await world.pi([
    inBackground({ task: child.task }),
    after(hold.reached, write("written", "parent\n")),
    edit("README.md", "hello", "parent"),
    bash("echo parent > shelled"),
    // A command that only waits makes nothing doubtful.
    after(() => setTimeout(hold.release, 100), bash("until [ -e ../ended ]; do sleep 0.05; done 2>/dev/null")),
    manage("wait"),
  ]);
  const { id, changes } = results.at(-1).run;
  expect(changes).toEqual({ state: "applied", files: ["own"], shared: ["shelled"] });
  await succeeds(world, "undo", id);
  expect(["written", "README.md", "shelled"].map((file) => repo.read(file))).toEqual(Array(3).fill("parent\n"));
});

test("a stale write is refused in a real child too", async ({ world, repo }) => {
  const userEdits = () => repo.write("README.md", "user\n");
  const child = world.script(
    read("@README.md"),
    after(userEdits, call("write", { path: "README.md", content: "" })),
    say("No."),
  );
  await world.delegate({ task: child.task });
  expect(child.requests[2].messages.at(-1).text).toContain("Read it again");
  expect(repo.read("README.md")).toBe("user\n");
});
