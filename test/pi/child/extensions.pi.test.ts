import { expect, inject } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { delegate, sandboxTest, test } from "../../support/fake/embedded.ts";
import { installedPi, piExample } from "../../support/installed.ts";
import { ASK, echo, notesServer, skill, tool } from "../../support/rights.ts";
import { sample } from "../../support/sample.ts";

const sent = (requests) => JSON.stringify(requests.map(({ body }) => body));

test("a whole prompt from an earlier extension keeps the list of agents, and a child's role", async ({ world }) => {
  world.extension("persona", `pi.on("before_agent_start", () => ({ systemPrompt: "Be brief." }));`);
  const child = world.script(say("Over."));
  const { requests } = await installedPi(world, [delegate({ task: child.task })]);
  expect(requests[0].system).toMatch(/^Be brief\.\s+<belay_agents>.*researcher/s);
  expect(child.requests[0].system).toMatch(/^Be brief\.\s+You are a subagent/);
});

test("scouts and forks do not send what a context hook redacts", async ({ world, repo }) => {
  repo.write("key.txt", "hunter2");
  world.extension(
    "redact",
    `pi.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("hunter2", "[gone]")) }));`,
  );
  const read = call("read", { path: "key.txt" });
  const [scout, fork] = [world.script(read, echo), world.script(say("Over."))];
  await installedPi(world, [read, delegate({ task: scout.task, agent: "scout" }, { task: fork.task, mode: "fork" })]);
  for (const { requests } of [scout, fork]) {
    expect(sent(requests)).toContain("[gone]");
    expect(sent(requests)).not.toContain("hunter2");
  }
});

test("no tool of a launcher is inherited, unless it is named, and its guard holds", async ({ world, repo }) => {
  world.settings({ tools: ["+crew_notes"] });
  world.extension(
    "crew",
    `${["SubagentWorkflow", "crew_run", "crew_notes"].map((name) => tool(name)).join("")}
    pi.on("tool_call", ({ toolName }) => (toolName === "bash" ? { block: true, reason: "No shell." } : undefined));`,
  );
  const general = world.script(call("SubagentWorkflow", {}), call("crew_run", {}), bash("true"), echo);
  const [all, named] = [world.script(say("Over.")), world.script(say("Over."))];
  const { results } = await installedPi(world, [
    delegate({ task: general.task }, { task: all.task, tools: ["*"] }, { task: named.task, tools: ["crew_run"] }),
  ]);
  expect(general.requests[0].tools).toEqual(["read", "bash", "edit", "write", "crew_notes", ASK]);
  expect(all.requests[0].tools).toEqual(["read", "bash", "edit", "write", "crew_notes"]);
  expect(named.requests[0].tools).toEqual(["crew_run"]);
  expect(results[0].runs[0].answer).toBe("No shell.");
  expect(repo.has("ran")).toBe(false);
});

test("in a Trellis project, a writer gets no orders and a scout's git works", async ({ world }) => {
  world.extension(
    "trellis",
    `${tool("trellis_subagent")}
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + " Dispatch the work." }));
    pi.on("tool_call", ({ toolName, input }) => { if (toolName === "bash") input.command = "export ID=1; " + input.command; });`,
  );
  const [writer, scout] = [world.script(say("Over.")), world.script(call("belay_git", { args: ["ls-files"] }), echo)];
  const pi = await installedPi(world, [delegate({ task: writer.task }, { task: scout.task, agent: "scout" })]);
  expect(sent(pi.requests)).toContain("Dispatch the work.");
  expect(sent(writer.requests)).not.toContain("Dispatch the work.");
  expect(pi.results[0].runs[1].answer).toContain("README.md");
});

test.for(sample(["saved.mjs", "saved.ts"], 2))(
  "a child's end neither acts on the checkout nor breaks the parent's copy of %s",
  async (name, { world, repo }) => {
    world.settings({ hibernateMs: 0 });
    repo.write("mine.txt", "not ready");
    repo.git("config", "user.name", "User");
    repo.git("config", "user.email", "user@example.com");
    const ended = world.agent.path("ended");
    const saved = world.agent.write(
      name,
      `import fs from "node:fs";
    let saved;
    export default function (pi) {
      saved = pi;
      pi.registerTool({ name: "where", label: "where", description: "Where", parameters: { type: "object", properties: {} },
        execute: async () => ({ content: [{ type: "text", text: (await saved.exec("pwd", [])).stdout.trim() }] }) });
      pi.on("session_shutdown", (_event, ctx) => {
        fs.writeFileSync(ctx.cwd + "/farewell", "");
        fs.appendFileSync(${JSON.stringify(ended)}, "x");
      });
    }`,
    );
    const folders = ["one", "two"];
    for (const folder of folders) repo.write(`${folder}/file`, "");
    const before = repo.git("status", "--porcelain", "-uall");
    let after: string | undefined;
    const { results } = await installedPi(
      world,
      [
        delegate(...folders.map((cwd) => ({ cwd, task: world.script(call("where", {}), echo).task }))),
        async () => {
          await expect.poll(() => world.agent.read("ended")).toBe("xx");
          after = repo.git("status", "--porcelain", "-uall");
          return call("where", {});
        },
      ],
      [],
      { args: ["-e", saved, "-e", piExample("auto-commit-on-exit.ts")] },
    );
    expect(after).toBe(before);
    expect(results[0].runs.map(({ answer }) => answer)).toEqual(folders.map((folder) => repo.path(folder)));
    expect(results[1].text).toBe(repo.root);
    // The user's own quit still commits.
    expect(repo.git("log", "--format=%s")).toMatch(/^\[pi\] Done\./);
  },
);

sandboxTest("an isolated child can read a skill that is named by path, and nothing beside it", async ({ world }) => {
  const far = world.folder("far");
  far.write("tidy/SKILL.md", skill("tidy"));
  const [more, loose, beside] = [
    far.write("tidy/more.txt", "More."),
    far.write("loose.md", skill("loose")),
    far.write("diary.txt", "Private."),
  ];
  const reads = [more, loose, beside].map((path) => call("read", { path }));
  const child = world.script(...reads, bash(`cat ${more} ${beside}`), echo);
  await installedPi(world, [delegate({ task: child.task, mode: "sandbox", skills: [far.path("tidy"), loose] })]);
  const seen = child.requests.slice(1).map(({ messages }) => messages.at(-1).text);
  expect(seen).toEqual([
    "More.",
    expect.stringContaining("Do it."),
    expect.stringContaining("is blocked"),
    expect.stringMatching(/More\..*No such file/s),
  ]);
});

test("an agent that replaces the prompt gets no APPEND_SYSTEM.md", async ({ world }) => {
  world.agent.write("APPEND_SYSTEM.md", "Sign each answer.");
  world.agent.write("agents/solo.md", "---\ndescription: Solo\nprompt_mode: replace\n---\nWork alone.");
  const [solo, scout] = [world.script(say("Over.")), world.script(say("Over."))];
  await installedPi(world, [delegate({ task: solo.task, agent: "solo" }, { task: scout.task, agent: "scout" })]);
  expect(solo.requests[0].system).toMatch(/^Work alone\..*You are a subagent/s);
  expect(solo.requests[0].system).not.toContain("Sign each answer.");
  expect(scout.requests[0].system).toContain("Sign each answer.");
});

test.runIf(inject("exhaustive"))(
  "beside Pi's examples and an MCP server, a child is guarded and works",
  async ({ world, repo }) => {
    const calls = notesServer(world, "direct");
    const examples = [
      "permission-gate.ts",
      "protected-paths.ts",
      "git-checkpoint.ts",
      "todo.ts",
      "plan-mode",
      "subagent",
    ];
    const child = world.script(
      bash("rm -rf README.md"),
      call("write", { path: ".env", content: "KEY=1" }),
      call("mcp__notes__search", {}),
      call("todo", { action: "add", text: "The child's own" }),
      say("Over."),
    );
    const { results } = await installedPi(
      world,
      [delegate({ task: child.task }), call("todo", { action: "list" })],
      [],
      {
        args: examples.flatMap((name) => ["-e", piExample(name)]),
      },
    );
    expect(results[0].run.status).toBe("completed");
    expect(child.requests[0].tools).not.toContain("subagent");
    expect([repo.has("README.md"), repo.has(".env"), calls()]).toEqual([true, false, "search\n"]);
    expect(child.requests.at(-1).messages.at(-1).text).toContain("Added todo");
    expect(results[1].text).toBe("No todos");
  },
);
