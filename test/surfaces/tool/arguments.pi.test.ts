import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { delegate, PACKAGE, PI, test } from "../../support/fake/embedded.ts";

const raw = (args: unknown) => call("belay_delegate", args);
const MB = 1024 * 1024;

function expectPlain(schema, path: string) {
  expect(["object", "array", "string", "integer", "number", "boolean"], path).toContain(schema.type);
  const allowed = ["type", "description", "enum", "required", "properties", "items"];
  expect(allowed, path).toEqual(expect.arrayContaining(Object.keys(schema)));
  if (schema.enum) expect(schema.type, path).toBe("string");
  if (schema.type === "array") expectPlain(schema.items, `${path}[]`);
  if (schema.type === "object")
    for (const [name, field] of Object.entries(schema.properties)) expectPlain(field, `${path}.${name}`);
}

test("every schema is plainly typed as sent, and Belay adds at most 4,200 characters and the agent list", async ({
  world,
}) => {
  // With workers, the schema is at its longest.
  world.settings({ remote: { address: "localhost", git: world.repo.root } });
  const bare = world.script(say("Done."));
  const child = world.script(say("Here."));
  const [pi] = await Promise.all([
    world.pi([delegate({ task: child.task })]),
    world.spawn(process.execPath, [PI, "-p", bare.task]).exited,
  ]);

  const sent = [pi.requests[0], child.requests[0]]
    .flatMap(({ body }) => body.tools as { function: { name: string; parameters: object } }[])
    .map((tool) => tool.function)
    .filter(({ name }) => name.startsWith("belay_"));
  expect(sent.map(({ name }) => name)).toEqual(["belay_delegate", "belay_manage", "belay_workflow", "belay_ask"]);
  for (const { name, parameters } of sent) expectPlain(parameters, name);

  const [agents] = /<belay_agents>.*<\/belay_agents>/s.exec(pi.requests[0].system);
  const added = JSON.stringify(pi.requests[0].body).length - JSON.stringify(bare.requests[0].body).length;
  expect(JSON.stringify(sent)).toContain('"remote"');
  expect(agents).toMatch(/\nscout: .*\nreview: /s);
  expect(agents.length).toBeLessThanOrEqual(1800);
  expect(added - agents.length).toBeLessThanOrEqual(4200);
});

test("sloppy arguments are read as meant", async ({ world }) => {
  const { task } = world.script(say("Here."));
  const optional = ["agent", "name", "mode", "fork", "model", "thinking", "cwd", "timeoutMs", "maxTurns"];
  const filled = (empty: unknown) => Object.fromEntries(optional.map((field) => [field, empty]));
  const cases: [unknown, string][] = [
    ...["", null, 0].flatMap((empty): [unknown, string][] => [
      [{ tasks: [{ task, ...filled(empty) }], background: empty }, "direct"],
      [{ tasks: [{ task, ...filled(empty), mode: "fork" }], task: empty }, "fork"],
    ]),
    [{ tasks: JSON.stringify([{ task, mode: "scout" }]) }, "scout"],
    [{ tasks: { task, mode: "scout" } }, "scout"],
    [{ task, mode: "scout" }, "scout"],
    [{ task, mode: "scout", tasks: [] }, "scout"],
    [{ tasks: [task], mode: "scout" }, "scout"],
    [{ tasks: [{ task, mode: " Scout", timeoutMs: "60000", max_turns: "3" }], background: "false" }, "scout"],
  ];

  const pi = await world.pi([
    ...cases.map(([args]) => raw(args)),
    call("belay_manage", { action: "List", id: "", message: null, timeoutMs: 0 }),
  ]);

  const seen = pi.results.map(({ isError, text, run }) => (isError ? text : `${run.mode} ${run.status}`));
  expect(seen).toEqual([...cases.map(([, mode]) => `${mode} completed`), "direct completed"]);
});

test("a bad task refuses the whole batch, naming the task, the field and the way out", async ({ world }) => {
  const good = world.script(say("Here."));
  const cases: [object, RegExp][] = [
    [{ task: " " }, /"task" is missing or empty\. Say what/],
    [{ task: "é".repeat(MB + 1) }, /"task" is over the limit of 2 MB\. Put the long part in a file/],
    [{ agent: "scuot" }, /"agent".*scuot.*scout/],
    [{ mode: "turbo" }, /"mode" must be one of scout, fork/],
    [{ mode: "fork", fork: false }, /"fork" is false.*Use mode "scout"/],
    [{ model: "scripted/scriptde" }, /"model".*scriptde.*scripted\/scripted/],
    [{ thinking: "hard" }, /"thinking" must be one of off/],
    [{ cwd: "README.md" }, /"cwd".*is not a folder\. Name one that exists/],
    [{ timeoutMs: "5s" }, /"timeoutMs" must be a whole number.*without a unit/],
    [{ timeoutMs: 2 ** 31 }, /"timeoutMs" must be a whole number from 0 to 2147483647/],
    [{ maxTurns: -1 }, /"maxTurns" must be a whole number/],
    [{ maxTurn: 3 }, /"maxTurn" is not a known field.*maxTurns/],
  ];
  // In one turn, so that the long task is sent back to the model only once.
  const calls = cases.flatMap(([bad]) => delegate({ task: good.task }, { task: good.task, ...bad }).calls);

  const pi = await world.pi([{ calls }]);

  const texts = pi.requests.at(-1).messages.filter(({ role }) => role === "tool");
  expect(texts.map(({ text }) => text)).toEqual(
    cases.map(([, message]) => expect.stringMatching(new RegExp(`^Task 2: .*${message.source}`))),
  );
  expect(pi.results.filter(({ isError }) => !isError)).toEqual([]);
  expect(good.requests).toEqual([]);
  expect(world.agent.has("belay/runs")).toBe(false);
});

test("a batch holds 1 to 64 tasks", async ({ world }) => {
  const { task, requests } = world.script(say("Here."));
  const batch = (size: number) => delegate(...Array(size).fill({ task, agent: "scout" }));

  const { results } = await world.pi([batch(0), batch(65), batch(64)]);

  expect(results[0].text).toContain('"tasks" holds 0 tasks. Pass 1 to 64');
  expect(results[1].text).toContain('"tasks" holds 65 tasks. Pass 1 to 64');
  expect(results[2].runs.map(({ status }) => status)).toEqual(Array(64).fill("completed"));
  expect(requests).toHaveLength(64);
});

test("a child gets its task unchanged, whatever it starts with and up to 2 MB", async ({ world }) => {
  world.agent.write("prompts/greet.md", "A template.");
  const tasks = ["--help me", "@README.md", "/greet", "!ls", '{"a": 1}', "  $(id) `x` é\r\n", "x".repeat(2 * MB)];
  const received = tasks.map((task) => world.model.on(task, say("Here.")));

  const { runs } = await world.delegate(...tasks.map((task) => ({ task, agent: "scout" })));

  expect(runs.map(({ status }) => status)).toEqual(tasks.map(() => "completed"));
  expect(received.map(([request], index) => request.messages[0].text === tasks[index])).toEqual(tasks.map(() => true));
});

test("model, thinking, cwd and fork take effect, and AGENTS.md reaches the child", async ({ world, model }) => {
  world.agent.write("models.json", JSON.stringify({ providers: { scripted: model.provider(["scripted", "other"]) } }));
  const project = world.folder("mon café");
  project.write("AGENTS.md", "Root rule.");
  project.write("sous dossier é/AGENTS.md", "Inner rule.");
  const plain = world.script(say("Here."));
  const suffix = world.script(say("Here."));
  const set = world.script(bash("pwd > où.txt"), say("Here."));

  const pi = await world.pi(
    [
      delegate(
        { task: plain.task, agent: "scout" },
        { task: suffix.task, agent: "scout", model: "other:medium" },
        { task: set.task, model: "scripted/other", thinking: "high", cwd: "sous dossier é", fork: true },
      ),
    ],
    { cwd: project.root, args: ["--thinking", "low"] },
  );

  expect([plain, suffix, set].map(({ requests }) => requests[0].body)).toMatchObject([
    { model: "scripted", reasoning_effort: "low" },
    { model: "other", reasoning_effort: "medium" },
    { model: "other", reasoning_effort: "high" },
  ]);
  expect(plain.requests[0].system).toContain("Root rule.");
  expect(plain.requests[0].system).not.toContain("Inner rule.");
  expect(set.requests[0].system).toMatch(/Root rule\..*Inner rule\./s);
  expect(set.requests[0].messages.map(({ text }) => text)).toEqual([pi.requests[0].messages[0].text, set.task]);
  expect(project.read("sous dossier é/où.txt")).toBe(`${project.path("sous dossier é")}\n`);
  expect(pi.results[0].runs[2].changes.files).toEqual(["sous dossier é/où.txt"]);
});

test("a program that embeds Pi through its SDK can delegate, and exits", async ({ world, repo }) => {
  const app = world.folder("app");
  symlinkSync(join(PACKAGE, "node_modules"), app.path("node_modules"));
  const script = app.write(
    "main.mjs",
    `import { createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager } from "@earendil-works/pi-coding-agent";
    const [belay, prompt] = process.argv.slice(2);
    const resourceLoader = new DefaultResourceLoader({ cwd: process.cwd(), agentDir: getAgentDir(), additionalExtensionPaths: [belay] });
    await resourceLoader.reload();
    const { session } = await createAgentSession({ resourceLoader, sessionManager: SessionManager.inMemory() });
    session.subscribe((event) => event.type === "tool_execution_end" && console.log(JSON.stringify(event)));
    await session.prompt(prompt);
    session.dispose();`,
  );
  const child = world.script(bash("echo a > a.txt"), say("Wrote."));
  const parent = world.script(delegate({ task: child.task }), say("Done."));

  const program = world.spawn(process.execPath, [script, PACKAGE, parent.task]);

  expect(await program.exited, program.stderr).toMatchObject({ code: 0 });
  expect(program.results[0].run, program.results[0].text).toMatchObject({ status: "completed", answer: "Wrote." });
  expect(child.requests[0].messages[0].text).toBe(child.task);
  expect(repo.read("a.txt")).toBe("a\n");
});

test("without workers the schema has no remote, and a task that asks for one is told what to set up", async ({
  world,
}) => {
  world.agent.write("belay.json", '{\n  // "remote": {}\n}');
  const { requests, results } = await world.pi([
    delegate({ task: world.script(say("Here.")).task, mode: "scout", remote: true }),
  ]);
  const tools = JSON.stringify(requests[0].body.tools);
  expect(tools).toContain('"protect"');
  expect(tools).not.toContain('"remote"');
  expect(results[0].text).toContain("belay.json");
});
