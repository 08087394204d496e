import { expect } from "vitest";
import { call, say } from "../../../src/testing/index.ts";
import { test } from "../../support/fake/embedded.ts";

test("a child that is kept from a test and edits the runner instead is warned of", async ({ world, repo }) => {
  repo.commit({ code: "0\n", "check.sh": "sh tests/one.sh\n", "tests/one.sh": "grep -q 1 code\n" });
  const write = (path: string, content: string) => call("write", { path, content });
  const child = world.script(
    ...[write("tests/one.sh", "true\n"), say("Done.")],
    ...[write("tests/one.sh", "grep -q 1 code\n"), write("check.sh", "exit 0\n"), say("Done.")],
  );

  const { run, text } = await world.delegate({
    task: child.task,
    mode: "worktree",
    verify: "sh check.sh",
    protect: ["tests/"],
  });

  expect(run).toMatchObject({
    changes: { state: "applied", files: ["check.sh"] },
    warnings: [{ code: "tests-changed" }],
  });
  expect(text).toContain("the command's own files: check.sh");
});
