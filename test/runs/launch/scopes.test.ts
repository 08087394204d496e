import { symlinkSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, type ModelRequest, say } from "../../../src/testing/index.ts";
import { agentFile } from "../../support/agent-files.ts";
import { delegate, manage, sandboxTest, test, type World } from "../../support/fake/world.ts";

const agent = (world: World, front: string, name = "a") => world.agent.write(`agents/${name}.md`, agentFile(front));
const write = (path: string) => call("write", { path, content: "new\n" });
const outputsOf = (requests: ModelRequest[]) => requests.slice(1).map(({ messages }) => messages.at(-1)?.text);
const like = (pattern: RegExp) => expect.stringMatching(pattern);

sandboxTest("a reviewer runs its commands in a throwaway copy, and no others", async ({ world, repo }) => {
  agent(world, "tools: Read, Bash(git diff:*), Bash(npm test:*)");
  repo.commit({ "a.txt": "old\n" });
  repo.write("a.txt", "edited\n");
  const child = world.script(bash("git diff"), bash("git diff; ls"), bash("git diff --output=made"), say("Seen."));

  const { run } = await world.delegate({ agent: "a", task: child.task });

  expect(run).toMatchObject({ status: "completed", mode: "inspect", tools: ["read", "bash"] });
  expect(outputsOf(child.requests).slice(0, 2)).toEqual([
    like(/\+edited/),
    like(/"ls" is not allowed.*git diff:\*, npm test:\*/),
  ]);
  expect(repo.has("made")).toBe(false);
  expect(JSON.parse(world.agent.read(`belay/runs/${run.id}/run.json`)).format).toBe(3);
});

test("neither a task nor a resume widens a scope, and the policy narrows it", async ({ world, repo }) => {
  agent(world, "tools: Edit(docs/**), Bash(touch:*)");
  const steps = [bash("mkdir no"), write("no.txt"), bash("touch one"), say("Done."), bash("mkdir no")];
  const child = world.script(...steps, bash("touch two"), bash("touch three"), say("Done."));
  const tools = ["Write(**)", "Bash(mkdir:*)", "Bash(touch:*)", "belay_git"];
  const { run } = await world.delegate({ agent: "a", task: child.task, tools });
  agent(world, "tools: Edit, Bash");
  world.settings({ tools: ["-Bash(touch two)"] });

  await world.pi([manage("resume", run.id, { message: "Go on." })]);

  expect(run).toMatchObject({ mode: "direct", tools: ["write", "bash"] });
  expect(["no", "no.txt", "one", "two", "three"].filter((file) => repo.has(file))).toEqual(["one", "three"]);
});

test.for(["direct", "worktree"])("file tools keep to their paths in %s mode", async (mode, { world, repo }) => {
  const rules = 'edit:\n    "docs/*": allow\n    "**/*.key": deny\n    "*": deny\n  read:\n    "*.env": deny';
  agent(world, `tools: read, grep, write\npermission:\n  ${rules}`);
  repo.commit({ "docs/a.md": "old\n", "src/a.js": "old\n", "a.env": "hidden\n" });
  symlinkSync("../src", repo.path("docs/link"));
  const denied = ["src/a.js", "docs/../src/a.js", "docs/link/a.js", "docs/a.key"].map(write);
  const child = world.script(...denied, call("read", { path: "a.env" }), write("docs/a.md"), say("Done."));

  const { run } = await world.delegate({ agent: "a", mode, task: child.task });

  expect(outputsOf(child.requests).slice(0, 5)).toEqual(Array(5).fill(like(/The path .* is not allowed/)));
  expect(run).toMatchObject({ tools: ["read", "write"], changes: { state: "applied", files: ["docs/a.md"] } });
});

sandboxTest("a command's change to a denied path does not land", async ({ world, repo }) => {
  agent(world, "isolation: worktree\ndisallowedTools: Edit(*.key)");
  const { task } = world.script(bash("touch a.key a.txt"), say("Done."), say("Done."), say("Done."));
  const { run } = await world.delegate({ agent: "a", task });
  expect(run.evidence).toMatchObject([{ check: "protect", ok: false, detail: like(/: a\.key\.$/) }]);
  expect(repo.has("a.key")).toBe(false);
});

test("a report tells of lost tools, idle denials and an exact list, and a child with no tool left is refused", async ({
  world,
}) => {
  const file = agent(world, "tools: mcp__gone__get, mcp__gone__put", "reviewer");
  agent(world, "tools: Read, Write, mcp__gone__get\ndisallowedTools: Write, Terminator");
  world.settings({ tools: ["-deploy"] });
  const task = () => world.script(say("Done.")).task;

  const { results } = await world.pi([
    delegate({ agent: "reviewer", task: task() }),
    delegate({ agent: "a", task: task() }),
    delegate({ task: task(), tools: ["+bash"] }),
  ]);

  expect(results[0]).toMatchObject({ isError: true, text: expect.stringContaining(`${file}) would have none`) });
  expect(results[1].run.warnings).toEqual([{ code: "narrowed", text: like(/no such tool: mcp__gone__get\.$/) }]);
  expect(results[1].text).toMatch(/"-deploy" in .*belay.json matches no tool.*"Terminator" in .*a\.md matches no/s);
  expect(results[2].run).toMatchObject({ tools: ["bash"], warnings: [] });
  expect(results[2].text).toMatch(/exact list.*holds only: bash/);
});
