import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { remote, test } from "../support/cluster.ts";

test("a worker enforces protect, and its cross-checks come back with the run", async ({ world, repo, cluster }) => {
  repo.commit({ code: "0\n", "check.sh": "grep -q 1 code\n" });
  await cluster.worker();
  const write = (path: string, content: string) => call("write", { path, content });
  const child = world.script(
    ...[write("code", "1\n"), say("Done.")],
    ...[write("code", "0\n"), write("check.sh", "exit 0\n"), say("Done.")],
  );

  const { run } = await world.delegate(remote(child.task, { verify: "sh check.sh", protect: ["code"] }));

  expect(run).toMatchObject({
    changes: { state: "applied", files: ["check.sh"] },
    warnings: [{ code: "tests-changed" }],
  });
  expect(cluster.depot.git("cat-file", "--batch-all-objects", "--batch")).toContain('{"format":2,"brief"');
});
