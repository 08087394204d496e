import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { sh } from "../support/edits.ts";
import { delegate, manage, test } from "../support/fake/embedded.ts";

const GUARD = `pi.on("tool_call", ({ toolName, input }) => toolName === "bash" && input.command.startsWith("git commit") ? { block: true, reason: "Use a branch." } : undefined);`;

test("the model lands a part, takes it back, and commits if the parent's hooks allow", async ({ world, repo }) => {
  sh(world, "git branch -M main");
  world.extension("guard", GUARD);
  const { task } = world.script(write("a"), write("b"), say("Done."));
  const { results } = await world.pi([
    delegate({ task, mode: "worktree", apply: false }),
    manage("apply", "last", { paths: ["a"] }),
    manage("apply", "last"),
    manage("undo", "last", { last: true }),
    manage("commit", "last"),
    manage("commit", "last", { branch: "work", message: "Add both" }),
  ]);
  expect(results[4]).toMatchObject({ isError: true, text: expect.stringContaining("Use a branch.") });
  expect(repo.git("log", "--format=%s", "--name-only", "main..work")).toBe("Add both\n\na\nb\n");
  expect(repo.git("status", "--porcelain")).toBe("?? a\n");
});
