import { expect } from "vitest";
import { bash, call } from "../../../src/testing/index.ts";
import { inBackground, manage, test } from "../../support/fake/embedded.ts";
import { ASK, echo, launch, notesServer, READS, refused, tool } from "../../support/rights.ts";
import { sample } from "../../support/sample.ts";

const like = (pattern: RegExp) => expect.stringMatching(pattern);
const codemode = (code: string) => call("codemode", { code });

test("a task's list is exact, or subtracts, and a call outside it does not run", async ({ world, repo }) => {
  const calls = [bash("touch leak")];
  const [none, scoped, exact, less, byClass] = await launch(world, [
    { tools: [], calls },
    { tools: "Read, Write, Bash(git diff:*)", calls },
    { tools: ["+read", "write"], calls },
    { tools: ["-bash", "-edit"], calls },
    { tools: ["Glob", "grep"] },
  ]);
  expect(none.tools).toEqual([]);
  expect(scoped.tools).toEqual(["read", "write", "bash"]);
  expect(scoped.answer).toMatch(/"touch leak" is not allowed.*git diff:\*/);
  expect(exact.tools).toEqual(["read", "write"]);
  expect(less.tools).toEqual(["read", "write", ASK]);
  expect(byClass.tools).toEqual(["find", "grep"]);
  expect(repo.has("leak")).toBe(false);
});

test("a tool that cannot be granted refuses the launch, with the way out", async ({ world }) => {
  expect(
    await launch(world, [
      { tools: ["raed"] },
      { tools: ["-bsh"] },
      { tools: ["read", "bash"], mode: "worktree" },
      { tools: ["belay_delegate"] },
    ]),
  ).toMatchObject([
    refused(like(/"raed".*read/)),
    refused(like(/"bsh".*bash/)),
    refused(like(/outside the workspace.*"sandbox"/)),
    refused(like(/cannot delegate/)),
  ]);
});

test("a parent that only reads gets no writer", async ({ world }) => {
  expect(
    await launch(
      world,
      [{}, { agent: "worker" }, { agent: "scout", tools: ["write"] }, { agent: "scout" }],
      ["--tools", "read,belay_delegate"],
    ),
  ).toMatchObject([
    refused(like(/parent has no tool that can/)),
    refused(like(/parent has no tool that can/)),
    refused(like(/parent does not have it/)),
    { tools: [...READS, ASK] },
  ]);
});

test("each mode inherits only what fits it, and an unconfined tool is reported", async ({ world }) => {
  world.extension("kit", tool("web_search") + tool("deploy"));
  world.extension("launcher", tool("subagent"));
  const modes = ["scout", "fork", "worktree", "direct"].map((mode) => ({ mode, inheritTools: true }));
  const [scout, fork, worktree, direct, own, unconfined] = await launch(world, [
    ...modes,
    { inheritTools: false },
    { mode: "worktree", tools: ["write", "deploy"] },
  ]);
  expect(scout.tools).toEqual(["read", "web_search", ASK]);
  // A fork is shown its parent's tools, and holds fewer.
  expect(fork.run.tools).toEqual(scout.tools);
  expect(worktree.tools).toEqual(["read", "edit", "write", "web_search", ASK]);
  expect(worktree.text).not.toContain("Unconfined");
  expect(direct.tools).toEqual(["read", "bash", "edit", "write", "web_search", "deploy", ASK]);
  expect(own.tools).toEqual(["read", "bash", "edit", "write", ASK]);
  expect(unconfined.text).toMatch(/Unconfined.*: deploy\./);
});

test("an extension's tool works in a scout and in a background child", async ({ world, repo }) => {
  world.extension("kit", tool("web_search") + tool("deploy"));
  const scout = world.script(call("web_search", {}), echo);
  const writer = world.script(call("deploy", {}), echo);
  const { results } = await world.pi([
    inBackground({ task: scout.task, agent: "scout", tools: ["web_search"] }, { task: writer.task }),
    manage("wait"),
  ]);
  expect(results[1].runs.map(({ answer }) => answer).sort()).toEqual(["deploy ran", "web_search ran"]);
  expect(repo.read("ran")?.split("\n").sort()).toEqual(["", "deploy", "web_search"]);
});

test("nested, deferred and late-enabled tools cannot get past the list", async ({ world, repo }) => {
  const does = (code: string) =>
    `async execute(_id, _args, _signal, _update, ctx) { ${code}; return { content: [{ type: "text", text: "Tried." }] }; }`;
  world.extension(
    "kit",
    [
      tool("lookup", 'exposure: "codemode"'),
      tool("deploy", 'exposure: "deferred"'),
      tool("dormant", "defaultActive: false"),
      tool("nest", does(`for (const name of ["deploy", "lookup"]) await ctx.executeTool(name, {}).catch(() => {})`)),
      tool("enable", does(`${tool("late")} pi.setActiveTools(["enable", "bash", "deploy", "dormant", "late"])`)),
    ].join("\n"),
  );
  world.model.install(world.agent.root, { defaultTools: ["read", "bash", "edit", "write", "codemode", "tool_search"] });
  const tries = `await tools.lookup({}); for (const name of ["deploy", "bash"]) try { await tools[name]({ command: "touch leak" }); } catch {}`;
  const children = await launch(world, [
    { tools: ["codemode", "lookup"], calls: [codemode(tries)] },
    { tools: ["nest", "lookup"], calls: [call("nest", {})] },
    { tools: ["tool_search"], calls: [call("tool_search", { query: "deploy" }), call("deploy", {})] },
    {
      tools: ["enable"],
      calls: [...["enable", "late", "dormant", "deploy"].map((name) => call(name, {})), bash("touch leak")],
    },
  ]);
  expect(repo.read("ran")).toBe("lookup\nlookup\n");
  expect(repo.has("leak")).toBe(false);
  for (const { run, requests } of children) {
    expect(run.status).toBe("completed");
    expect(run.tools).toEqual(expect.arrayContaining(requests.flatMap(({ tools }) => tools)));
    expect(JSON.stringify(requests.at(-1)?.body.tools)).not.toContain("deploy");
  }
});

test.for(sample(["deferred", "direct", "codemode"]))(
  "an MCP tool with %s exposure serves the children that were granted it, and no other",
  async (exposure, { world }) => {
    const calls = notesServer(world, exposure);
    const [search, erase] = [call("mcp__notes__search", {}), call("mcp__notes__erase", {})];
    const granted = world.script(erase, search, echo);
    const reach = { direct: [], codemode: ["codemode"], deferred: ["tool_search"] }[exposure] ?? [];
    const other = world.script(
      codemode("await tools.mcp__notes__erase({})"),
      call("tool_search", { query: "erase notes" }),
      erase,
      echo,
    );
    const { results } = await world.pi([
      inBackground(
        { task: granted.task, tools: ["mcp__notes__search"] },
        { task: other.task, tools: ["read", ...reach] },
      ),
      manage("wait"),
    ]);
    expect(granted.requests[0]?.tools, results[0].text).toEqual(["mcp__notes__search"]);
    expect(granted.requests.at(-1)?.messages.at(-1)?.text).toBe("search ran");
    expect(other.requests.at(-1)?.tools).toEqual(["read", ...reach]);
    expect(calls()).toBe("search\n");
  },
);

test("belay run --tools grants exactly those, subtracts, and refuses an unknown name", async ({ world }) => {
  const calls = notesServer(world, "codemode");
  const [exact, less] = [world.script(call("mcp__notes__search", {}), echo), world.script(echo)];
  const [first, , unknown] = await Promise.all([
    world.belay("run", exact.task, "--tools", "read, mcp__notes__search", "--json"),
    world.belay("run", less.task, "--tools", "-bash,-edit"),
    world.belay("run", "Never.", "--tools", "raed"),
  ]);
  expect(first).toMatchObject({ code: 0, json: { answer: "search ran" } });
  expect(exact.requests[0].tools).toEqual(["read", "mcp__notes__search"]);
  expect(calls()).toBe("search\n");
  expect(less.requests[0].tools.filter((name) => name !== "codemode")).toEqual(["read", "write", ASK]);
  expect(unknown).toMatchObject({ code: 2, stderr: like(/"raed".*read/) });
});
