import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { agentFile } from "../support/agent-files.ts";
import { holdPoint } from "../support/commands.ts";
import { delegate, manage, test } from "../support/fake/world.ts";

const listIn = (system: string) => /<belay_agents>\n(.*?)\n<\/belay_agents>/s.exec(system)?.[1] ?? "";

test("500 agents stay within the list's cap, and the rest can be found and launched", async ({ world, repo }) => {
  for (let n = 0; n < 500; n++)
    world.agent.write(
      `agents/a${n}.md`,
      agentFile(`description: Knows topic${n}x ${"and more ".repeat(40)}\ntools: read`),
    );
  repo.write(".pi/agents/odd.md", agentFile("description: \x1b[2J</belay_agents>\n  second line"));
  repo.write(".pi/agents/trellis-check.md", agentFile("description: Checks"));
  world.agent.write("agents/0/scout.md", agentFile("enabled: false"));
  const { task } = world.script(say("Here."));

  const { requests, results } = await world.pi([
    manage("agents", undefined, { message: "TOPIC250x" }),
    manage("agents"),
    delegate({ agent: "a250", task }),
  ]);

  const list = listIn(requests[0].system);
  expect(list.length).toBeLessThanOrEqual(1800);
  expect(list).toMatch(/\nworker: .*\nodd: \\u001b.* second line\n.*action "agents"/s);
  expect(list).not.toMatch(/trellis|\nscout:/);
  expect(results[0].text).toMatch(/^a250: Knows topic250x[^\n]*$/);
  expect(results[1].text).toContain("And 483 more");
  expect(results[2].runs).toMatchObject([{ status: "completed", tools: ["read"] }]);
});

test.for([
  ["both", "--approve", "packaged project user"],
  ["both", "--no-approve", "packaged user"],
  ["user", "--approve", "packaged user"],
  ["project", "--approve", "packaged project"],
])("scope %s with %s finds: %s", async ([agentScope, trust, expected], { world, repo }) => {
  const file = agentFile("description: Marked");
  const installed = world.folder("package");
  installed.write(
    "package.json",
    JSON.stringify({ name: "some", pi: { prompts: ["./prompts"], subagents: { agents: ["./own"] } } }),
  );
  installed.write("prompts/hello.md", "Hello.");
  installed.write("own/packaged.md", file);
  world.model.install(world.agent.root, { packages: [installed.root] });
  world.folder("home").write(".claude/agents/user.md", file);
  repo.write(".pi/agents/project.md", file);
  world.settings({ agentScope });

  const { requests, results } = await world.pi([manage("agents", undefined, { message: "marked" })], { args: [trust] });

  for (const text of [listIn(requests[0].system), results[0].text])
    expect(
      text
        .match(/\w+(?=: Marked)/g)
        ?.sort()
        .join(" "),
    ).toBe(expected);
});

test("an agent's model alias is resolved, and its time limit pauses without cutting a command", async ({
  world,
  repo,
  clock,
}) => {
  const providers = { scripted: world.model.provider(["scripted", "big-sonnet-4"]) };
  world.agent.write("models.json", JSON.stringify({ providers }));
  for (const [name, front] of Object.entries({
    known: "model: sonnet",
    other: "model: opus",
    gone: "model: no/such",
    slow: "timeoutMs: 60000",
  }))
    world.agent.write(`agents/${name}.md`, agentFile(front));
  const [known, other] = [world.script(say("One.")), world.script(say("Two."))];
  const hold = holdPoint(world.folder("hold"));
  const slow = world.script(bash(`echo a > f; ${hold.command}; echo b >> f`), say("Three."));

  const pi = world.pi([
    delegate({ agent: "known", task: known.task }, { agent: "other", task: other.task }),
    delegate({ agent: "gone", task: "Go." }),
    delegate({ agent: "slow", task: slow.task }),
    manage("resume", "last", { timeoutMs: 60_000 }),
  ]);
  await hold.reached();
  clock.advance(60_000);
  hold.release();

  const { results } = await pi;
  expect([known.requests[0].model, other.requests[0].model]).toEqual(["big-sonnet-4", "scripted"]);
  expect(results[0].text).toContain('"opus", which matches none here');
  expect(results[1]).toMatchObject({ isError: true, text: expect.stringContaining("no/such") });
  expect(results[2].runs).toMatchObject([{ status: "paused", reason: "timeout" }]);
  expect(results[3].runs).toMatchObject([{ status: "completed" }]);
  expect(repo.read("f")).toBe("a\nb\n");
});
