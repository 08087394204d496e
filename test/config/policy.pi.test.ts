import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { delegate, manage, PACKAGE, test, type World } from "../support/fake/embedded.ts";
import { after } from "../support/held.ts";
import { ASK, echo, GIT, launch, notesServer, READS, refused, skill, tool } from "../support/rights.ts";
import { sample } from "../support/sample.ts";

const like = (pattern: RegExp) => expect.stringMatching(pattern);
const FILES = ["belay.json", "pi-jar-subagents.json"];
const BLOCK_README = `pi.on("tool_call", ({ input }) => input.path === "README.md" ? { block: true, reason: "Blocked." } : undefined);`;
const readme = [call("read", { path: "README.md" })];

/** An extension's file. It marks the prompt of each session that has loaded it. */
const marking = (name: string, more = "") =>
  `export default (pi) => { pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + " [[${name}]]" })); ${more} };`;
const marks = ({ requests }) => [...requests[0].system.matchAll(/\[\[(\w+)\]\]/g)].map(([, name]) => name).sort();
const policy = (world: World, lists: object, file = "belay.json") => world.agent.write(file, JSON.stringify(lists));

test.for(sample(FILES))("the rules for tools and skills in %s hold for every child", async (file, { world }) => {
  world.extension("kit", tool("notes_search") + tool("deploy") + tool("other"));
  for (const name of ["plain", "verbose", "tidy"]) world.agent.write(`skills/${name}/SKILL.md`, skill(name));
  world.agent.write("more/extra/SKILL.md", skill("extra"));
  const byPath = world.folder("else").write("far/SKILL.md", skill("far"));
  world.model.install(world.agent.root, { skills: ["-skills/tidy"] });
  const tools = ["+notes_search", "deploy", "-deploy", "+belay_delegate", "-edit"];
  policy(world, { tools, skills: ["+tidy", "more/extra", "-verbose"] }, file);

  const [general, ...children] = await launch(world, [
    {},
    { mode: "scout", inheritTools: true, skills: [] },
    { agent: "scout", skills: ["plain", byPath] },
    { agent: "worker", skills: ["-plain"] },
    { tools: ["deploy"] },
    { skills: ["verbose"] },
    { skills: ["plian"] },
  ]);
  expect(general).toMatchObject({
    tools: ["read", "bash", "write", "notes_search", "other", ASK],
    skills: ["extra", "plain", "tidy"],
  });
  expect(children).toMatchObject([
    { tools: ["read", "notes_search", ASK], skills: [] },
    { tools: [...READS, GIT, ASK], skills: ["far", "plain"] },
    { tools: [...READS, "write", GIT, ASK], skills: ["extra", "tidy"] },
    refused(expect.stringContaining(world.agent.path(file))),
    refused(expect.stringContaining(world.agent.path(file))),
    refused(like(/"plian".*plain/)),
  ]);
});

test.for(sample(FILES.toReversed()))(
  "%s allows and denies extensions by source, short name and path",
  async (file, { world }) => {
    for (const name of ["plain", "short", "relative", "home", "wanted"])
      world.agent.write(`extensions/${name}.js`, marking(name, tool(`${name}_tool`)));
    world.agent.write("extensions/folder/index.js", marking("folder", BLOCK_README));
    for (const name of ["auth", "web", "chat"]) {
      const root = `npm/node_modules/@acme/pi-${name}`;
      const manifest = { name: `@acme/pi-${name}`, version: "1.0.0", pi: { extensions: ["main.js"] } };
      world.agent.write(`${root}/package.json`, JSON.stringify(manifest));
      world.agent.write(`${root}/main.js`, marking(name));
    }
    world.model.install(world.agent.root, { packages: ["auth", "web", "chat"].map((name) => `npm:@acme/pi-${name}`) });
    const outside = world.folder("else").write("outside.js", marking("outside"));
    const allowed = ["+npm:@acme/pi-auth@1.0.0", "pi-auth", "wanted", "+short", outside, "pi-belay", PACKAGE];
    const denied = [
      "short",
      "./extensions/relative.js",
      "~/.pi/agent/extensions/home.js",
      "folder",
      "pi-web",
      "npm:@acme/pi-chat",
    ];
    policy(world, { extensions: [...allowed, ...denied.map((entry) => `-${entry}`)] }, file);

    const [writer, scout, named] = await launch(world, [
      { calls: readme },
      { agent: "scout" },
      { tools: ["short_tool"] },
    ]);
    expect(marks(writer)).toEqual(["auth", "outside", "plain", "wanted"]);
    expect(writer).toMatchObject({
      tools: ["read", "bash", "edit", "write", "plain_tool", "wanted_tool", ASK],
      answer: "hello\n",
    });
    expect(marks(scout)).toEqual(["auth", "outside", "wanted"]);
    expect(scout.tools).toEqual([...READS, GIT, ASK]);
    expect(named).toMatchObject(refused(expect.stringContaining(file)));
  },
);

test("the two files add up, and denying the builtin mcp denies every server's tools", async ({ world }) => {
  const calls = notesServer(world, "direct");
  policy(world, { tools: ["+mcp__notes__search", "-bash"] });
  policy(world, { tools: ["+bash"], extensions: ["-mcp"] }, "pi-jar-subagents.json");
  expect(
    await launch(world, [{ tools: ["mcp__notes__search"] }, { calls: [call("mcp__notes__search", {})] }]),
  ).toMatchObject([refused(like(/denies it.*pi-jar-subagents\.json/)), { tools: ["read", "edit", "write", ASK] }]);
  expect(calls()).toBe("");
});

test("a parent started with --no-extensions gives a child no discovered one", async ({ world }) => {
  for (const name of ["found", "allowed"]) world.agent.write(`extensions/${name}.js`, marking(name));
  const given = world.folder("else").write("given.js", marking("given"));
  policy(world, { extensions: ["+allowed"] });
  const [child] = await launch(world, [{}], ["--no-extensions", "-e", given]);
  expect(marks(child)).toEqual(["given"]);
});

test("a project's denial withholds an extension, but never lifts its permission hooks", async ({ world, repo }) => {
  world.agent.write("extensions/gate.js", marking("gate", BLOCK_README + tool("gate_tool")));
  repo.write(".pi/belay.json", JSON.stringify({ extensions: ["-gate"], tools: ["-bash"] }));
  const [child] = await launch(world, [{ calls: readme }], ["--approve"]);
  expect(child).toMatchObject({ tools: ["read", "edit", "write", ASK], answer: "Blocked." });
  expect(marks(child)).toEqual([]);

  // One that only children load has no hooks to lend.
  policy(world, { extensions: [world.folder("else").write("gate.js", marking("gate", BLOCK_README))] });
  expect(await launch(world, [{ calls: readme }], ["--approve"])).toMatchObject([refused(like(/gate\.js.*hooks/))]);
});

test.for([
  ["awake", 600_000],
  ["hibernated", 0],
] as const)("a resumed child that is %s meets the policy of that moment", async ([, hibernateMs], { world, repo }) => {
  world.agent.write("extensions/kit.js", marking("kit", tool("deploy")));
  world.agent.write("skills/verbose/SKILL.md", skill("verbose"));
  world.settings({ hibernateMs });
  const first = world.script(say("First."));
  const requests = world.model.on(/Once more\./, bash("touch leak"), echo);
  const resume = manage("resume", "last", { message: "Once more." });
  const change = (lists: object) => [after(() => world.settings({ hibernateMs, ...lists }), resume), manage("wait")];
  await world.pi([
    delegate({ task: first.task }),
    ...change({ tools: ["-bash"] }),
    ...change({ tools: ["-bash"], skills: ["-verbose"] }),
    ...change({ tools: ["-bash"], skills: ["-verbose"], extensions: ["-kit"] }),
  ]);
  const seen = [first.requests[0], requests[0], requests[2], requests[4]].map(({ tools, system }) => [
    tools.includes("bash"),
    system.includes("Skill verbose!"),
    system.includes("[[kit]]"),
    tools.includes("deploy"),
  ]);
  expect(seen).toEqual([
    [true, true, true, true],
    [false, true, true, true],
    [false, false, true, true],
    [false, false, false, false],
  ]);
  expect(repo.has("leak")).toBe(false);
});

test("a bad policy fails the launch, and says where and why", async ({ world, repo }) => {
  const [user, jar, project] = [...FILES.map((file) => world.agent.path(file)), repo.path(".pi/belay.json")];
  const cases = [
    [jar, '{\n"tools": ["-bash"\n"-edit"]}', ", line 3: not valid JSON"],
    [jar, '{\n"tool": ["-bash"]}', ', line 2: "tool" is not a known field'],
    [user, '{\n\n"skills": {"tidy": true}}', ', line 3: "skills" must be a list'],
    [user, '{\n"tools": ["-"]}', ', line 2: "tools" has the entry'],
    [project, '{\n"tools": ["+bash"]}', ", line 2: A project can only deny"],
    [jar, '{"extensions": ["+nowhere"]}', ' allows the extension "nowhere"'],
    [user, '{"skills": ["+nowhere"]}', ' names the skill "nowhere"'],
  ];
  const only = (file: string, text: string) => {
    for (const name of FILES) world.agent.write(name, world.agent.path(name) === file ? text : "");
    repo.write(".pi/belay.json", file === project ? text : "");
  };
  const { task, requests } = world.script(echo);
  const steps = cases.map(([file, text]) => after(() => only(file, text), delegate({ task })));
  const { results } = await world.pi(steps, { args: ["--approve"] });
  expect(results).toMatchObject(
    cases.map(([file, , cause]) => ({ isError: true, text: expect.stringContaining(file + cause) })),
  );
  expect(requests).toEqual([]);
});

test("an allowed extension that cannot be loaded stops the child, and a second copy of Belay is left out", async ({
  world,
}) => {
  const copy = world.folder("else").write("copy.js", marking("copy", tool("belay_delegate")));
  const { task, requests } = world.script(echo);
  const allow = (entry: string) => after(() => policy(world, { extensions: [entry] }), delegate({ task }));
  const { results } = await world.pi([allow("./missing.js"), allow(copy)]);
  expect(results[0].text).toContain(world.agent.path("missing.js"));
  expect(requests).toHaveLength(1);
  expect(marks({ requests })).toEqual([]);
});
