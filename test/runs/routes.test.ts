import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { holdPoint } from "../support/commands.ts";
import { test, type World } from "../support/fake/world.ts";

const LIMIT_MS = 60_000;

const runWorkflow = (body: string) => async (world: World, tasks: string[]) => {
  world.agent.write("workflows/slow.workflow.mjs", `export default ({ agent, parallel }, input) => ${body};`);
  expect(await world.belay("workflow", "run", "slow", tasks.join("|"))).toMatchObject({ code: 3 });
};

interface Route {
  launch(world: World, tasks: string[]): Promise<unknown>;
  files?: string[];
  isWorkflow?: boolean;
}

const routes: Record<string, Route> = {
  "the tool": { launch: (world, [task]) => world.delegate({ task, agent: "slow" }) },
  "the slash command": {
    launch: (world, [task]) => world.startPrompt(`/belay run slow ${task}`).exited,
  },
  "the CLI": { launch: (world, [task]) => world.belay("run", "--agent", "slow", task) },
  "a workflow's step": { launch: runWorkflow('agent(input, { agent: "slow" })'), isWorkflow: true },
  "a fan-out": {
    launch: runWorkflow('parallel(input.split("|").map((task) => () => agent(task, { agent: "slow" })))'),
    files: ["f", "g"],
    isWorkflow: true,
  },
  "a schedule": {
    async launch(world, [task]) {
      await world.belay("schedule", "add", "--in", "0s", "--agent", "slow", task);
      expect(await world.belay("schedule", "tick")).toMatchObject({ code: 3 });
    },
  },
};

test.for(Object.keys(routes))(
  "an over-time writer from %s pauses whole, and resumes",
  async (route, { world, repo, clock }) => {
    const { launch, files = ["f"], isWorkflow } = routes[route];
    world.agent.write(
      "agents/slow.md",
      `---\nname: slow\ndescription: Slow\nmode: direct\ntools: read, bash\ntimeoutMs: ${LIMIT_MS}\n---\nWrite.`,
    );
    const holds = files.map((file) => holdPoint(world.folder(`hold-${file}`)));
    const children = files.map((file, at) => {
      const commands = [`echo a > ${file}; ${holds[at].command}; echo b >> ${file}`, "touch next"];
      return world.script(
        { calls: commands.map((command) => ({ name: "bash", args: { command } })) },
        say("Finished."),
      );
    });
    const expectWhole = () => {
      expect(files.map((file) => repo.read(file))).toEqual(files.map(() => "a\nb\n"));
      expect(repo.has("next")).toBe(false);
    };

    const launched = launch(
      world,
      children.map(({ task }) => task),
    );
    for (const hold of holds) await hold.reached();
    clock.advance(LIMIT_MS);
    for (const hold of holds) hold.release();
    await launched;

    const { json: paused } = await world.belay("ls", "--json");
    expect(paused).toMatchObject(files.map(() => ({ status: "paused", reason: "timeout" })));
    expect(new Set(paused.flatMap(({ changes }) => changes.files))).toEqual(new Set(files));
    expectWhole();

    const { json } = await world.belay(...(isWorkflow ? ["workflow"] : []), "resume", "last", "--json");
    const resumed = isWorkflow ? json.runs : [json];
    expect(resumed).toMatchObject(files.map(() => ({ status: "completed", answer: "Finished." })));
    expect(new Set(resumed.map(({ id }) => id))).toEqual(new Set(paused.map(({ id }) => id)));
    expect(children.map(({ requests }) => requests.length)).toEqual(files.map(() => 2));
    expectWhole();
  },
);
