import { expect } from "vitest";
import { call, type ModelRequest, say } from "../../../../src/testing/index.ts";
import { test } from "../../../support/fake/embedded.ts";

const git = (line: string) => call("belay_git", { args: line.split(" ") });
const resultsIn = (requests: ModelRequest[]) =>
  requests
    .at(-1)
    ?.messages.filter(({ role }) => role === "tool")
    .map(({ text }) => text);

test("a scout reads the checkout's diff, and a worker its own files, each with a capped output", async ({
  world,
  repo,
}) => {
  repo.commit({ "long.txt": "line\n".repeat(400_000) });
  repo.write("README.md", "the user's\n");
  repo.write("new.txt", "new\n");
  const scout = world.script(git("diff HEAD"), git("show HEAD:long.txt"), git("commit -am x"), say("Read."));
  const write = call("write", { path: "README.md", content: "the child's\n" });
  const worker = world.script(
    write,
    git(`diff -- ${repo.path("README.md")}`),
    git("log --format=%s main"),
    say("Done."),
  );
  const { runs } = await world.delegate(
    { agent: "scout", task: scout.task },
    { agent: "worker", task: worker.task, apply: false },
  );
  expect(runs.map(({ status }) => status)).toEqual(["completed", "completed"]);
  expect(resultsIn(scout.requests)).toEqual([
    expect.stringMatching(/-hello\n\+the user's\n\n\[Untracked .*: new.txt\]$/),
    expect.stringMatching(/^(line\n){2000}\n\[Cut after 2,000 lines. .*--stat.*\]$/),
    expect.stringMatching(/"commit" is not available/),
  ]);
  expect(resultsIn(worker.requests)?.slice(1)).toEqual([
    expect.stringMatching(/-hello\n\+the child's$/),
    "Commit\nCommit",
  ]);
});

test("the parent's hooks see a bash call, and can block it, rewrite it and redact its result", async ({
  world,
  repo,
}) => {
  repo.commit({ "a b.txt": "hush\n" });
  world.extension(
    "gate",
    `pi.on("tool_call", ({ toolName, input }) => {
      if (toolName !== "bash") return;
      if (input.command.includes("blame")) return { block: true, reason: "Blocked: " + input.command };
      if (input.command === "git log") input.command += " -1 --format='%s, rewritten'";
      if (input.command === "git status") input.command += " > ran";
      if (input.command === "git diff") input.command += " --output=ran";
    });
    pi.on("tool_result", ({ toolName, input, content }) => {
      if (toolName === "bash" && input.command === "git show") return { content: [{ type: "text", text: content[0].text.replace("hush", "[redacted]") }] };
    });`,
  );
  const steps = [call("belay_git", { args: ["blame", "a b.txt"] }), ...["log", "status", "diff", "show"].map(git)];
  const children = ["scout", "worker"].map((agent) => ({ agent, ...world.script(...steps, say("Over.")) }));
  await world.delegate(...children.map(({ agent, task }) => ({ agent, task })));
  for (const { requests } of children) {
    expect(resultsIn(requests)).toEqual([
      "Blocked: git blame 'a b.txt'",
      "Commit, rewritten",
      expect.stringMatching(/did not run: an extension rewrote it to "git status > ran"/),
      expect.stringMatching(/"--output" is not available/),
      expect.stringMatching(/\+\[redacted\]$/),
    ]);
  }
  expect(repo.has("ran")).toBe(false);
});
