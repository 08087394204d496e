import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { delegate, test } from "../support/fake/embedded.ts";

test("risky calls of a parent and its children are reported, blocked or not, without secrets", async ({
  world,
  repo,
}) => {
  world.extension(
    "deny",
    `pi.on("tool_call", ({ input }) => input.command?.includes("kept") ? { block: true, reason: "No." } : undefined);`,
  );
  repo.commit({ "gone/a": "a", "kept/a": "a" });
  const other = world.folder("other");
  other.write("note", "CONTENT");
  symlinkSync(join(other.root, "note"), join(repo.root, "link"));
  const direct = world.script(bash("rm -r kept"), call("read", { path: "link" }), say("Done."));
  const isolated = world.script(
    call("write", { path: "a.txt", content: "a" }),
    call("write", { path: ".env", content: "CONTENT" }),
    say("Done."),
  );

  const pi = await world.pi(
    [
      bash("ls"),
      bash("PASSWORD=hunter2 rm -rf gone from-the-env"),
      bash("rm -rf kept"),
      delegate({ task: direct.task }),
      delegate({ task: isolated.task, mode: "worktree" }),
    ],
    { env: { MY_TOKEN: "from-the-env" } },
  );
  await world.pi([call("read", { path: "../repo/README.md" })], { cwd: other.root });

  expect(["gone", "kept"].map((name) => existsSync(join(repo.root, name)))).toEqual([false, true]);
  const [first, second] = pi.results.slice(3).map(({ run }) => run.id);
  const [here, all, text] = await Promise.all([
    world.belay("audit", "--json"),
    world.belay("audit", "--all"),
    world.belay("audit"),
  ]);
  expect(here.json.map(({ run, tool, risks, detail }) => [run, tool, ...risks, detail])).toEqual([
    [undefined, "bash", "destructive", "PASSWORD=[redacted] rm -rf gone [redacted]"],
    [undefined, "bash", "destructive", "rm -rf kept"],
    [first, "bash", "destructive", "rm -r kept"],
    [first, "read", "outside", "link"],
    [second, "write", "credentials", ".env"],
  ]);
  expect(all.stdout).toContain(`parent  read  outside  ${other.root}\n  ../repo/README.md`);
  expect(text.stdout).toContain("a hook may have blocked them");
  const log = readFileSync(join(world.agent.root, "belay/audit/1.jsonl"), "utf8");
  expect(log).not.toMatch(/hunter2|from-the-env|CONTENT/);

  const rpc = world.startRpc();
  await rpc.request({ type: "prompt", message: "/belay audit" });
  await rpc.request({ type: "prompt", message: "/belay audit --bogus" });
  expect(rpc.events.filter(({ method }) => method === "notify").map(({ message }) => message)).toEqual([
    text.stdout.trimEnd(),
    "Usage: /belay audit [--all]",
  ]);
});

test("calls run unchanged when the log cannot be written", async ({ world, repo }) => {
  world.agent.write("belay/audit", "in the way");
  repo.commit({ "a/a": "a", "b/b": "b" });
  const child = world.script(bash("rm -r b && echo child"), say("Done."));

  const pi = await world.pi([bash("rm -r a && echo parent"), delegate({ task: child.task })]);

  expect(pi.results[0]).toMatchObject({ isError: false, text: "parent\n" });
  expect(child.requests[1].messages.at(-1).text).toBe("child\n");
  expect(pi.stderr).toBe("");
});
