import { expect } from "vitest";
import { bash, call } from "../../src/testing/index.ts";
import { test } from "../support/fake/embedded.ts";
import { timesIn } from "../support/held.ts";

const CONFIG = "extensions/pi-trellis-guard/config.json";
const TRELLIS_CHILD = { env: { TRELLIS_SUBAGENT_CHILD: "1" } };
const turns = (count: number) => Array.from({ length: count }, (_, turn) => bash(`echo ${turn + 1} >> turns`));

test("a Trellis child is told once to wrap up, and is ended between turns", async ({ world, repo }) => {
  world.agent.write(CONFIG, '{"maxTurns": 50, "graceTurns": 2}');
  repo.write(`.pi/${CONFIG}`, '{"maxTurns": 2, "graceTurns": 0}');
  const pi = world.startPi(turns(8), TRELLIS_CHILD);
  await pi.exited;
  expect(pi.requests.map((request) => timesIn(request, "Wrap up now"))).toEqual([0, 0, 1, 1]);
  expect(repo.read("turns")).toBe("1\n2\n3\n4\n");
});

test.for([
  { who: "a child that answers on its last turn", steps: 1, options: TRELLIS_CHILD, trellis: true },
  { who: "a parent", steps: 4, options: {}, trellis: true },
  { who: "a child with the guard off", steps: 4, options: TRELLIS_CHILD, trellis: false },
])("the turn budget leaves $who alone", async ({ steps, options, trellis }, { world }) => {
  world.settings({ guards: { trellis } });
  world.agent.write(CONFIG, '{"maxTurns": 2, "graceTurns": 1}');
  const { requests } = await world.pi(turns(steps), options);
  expect(requests.map((request) => timesIn(request, "Wrap up now"))).toEqual(Array(steps + 1).fill(0));
});

test("a Trellis agent is sent to its own tool, even past broken settings, until the guard is off", async ({
  world,
}) => {
  world.extension(
    "launchers",
    `for (const name of ["subagent", "Agent"]) pi.registerTool({ name, description: name, parameters: { type: "object", properties: {} },
      execute: async (_id, args) => ({ content: [{ type: "text", text: JSON.stringify(args) }] }) });`,
  );
  const nested = { chain: [{ parallel: [{ agent: "trellis-check" }] }] };
  const other = { agent: "worker", task: "trellis-check failed", timeoutMs: 5 };
  const write = (settings: string) => bash(`echo '${settings}' > "$PI_CODING_AGENT_DIR/belay.json"`);
  const { results } = await world.pi([
    call("subagent", nested),
    call("subagent", other),
    write("{"),
    call("Agent", { subagent_type: "trellis-implement" }),
    write('{"guards": {"trellis": false}}'),
    call("subagent", nested),
  ]);
  const blocked = { isError: true, text: expect.stringContaining('"trellis_subagent"') };
  const ran = (args: object) => ({ isError: false, text: JSON.stringify(args) });
  expect(results).toMatchObject([blocked, ran(other), {}, blocked, {}, ran(nested)]);
});
