import { describe, expect } from "vitest";
import { CHECKPOINT } from "../../src/guards/timeouts.ts";
import { bash, call, type Step, say } from "../../src/testing/index.ts";
import { timesIn } from "../support/held.ts";
import { piSubagents, withSharedCache } from "../support/pi-subagents.ts";
import { test, type World } from "../support/world.ts";

/** Long enough for a child to start on a loaded machine: a limit that expires before that proves nothing. */
const LIMIT_MS = 15_000;
const SLOW = bash(`echo started > log; sleep ${LIMIT_MS / 1000 + 1}; echo finished >> log`);

describe.concurrent.for(["0.34.0", "0.88.1"])("beside pi-subagents %s", (version) => {
  const recent = version !== "0.34.0";
  const limited = (agent: string, timeoutMs = LIMIT_MS) => ({
    agent,
    task: "The child's task.",
    async: false,
    ...(recent ? { options: { timeoutMs } } : { timeoutMs }),
  });

  async function launch(world: World, skip: (why: string) => never, args: object, ...steps: Step[]) {
    const folder = await piSubagents(version, skip);
    world.agent.write("agents/scribe.md", "---\nname: scribe\ndescription: Writes\ntools: read, bash\n---\nWork.");
    world.agent.write("agents/reader.md", "---\nname: reader\ndescription: Reads\ntools: read, grep\n---\nLook.");
    const requests = world.model.on(/The child's task/, ...steps);
    const enable = recent ? [call("subagents_enable", {})] : [];
    const options = { args: ["-e", folder], env: { TMPDIR: withSharedCache(world.folder("tmp").root) } };
    const pi = await world.pi([...enable, call("subagent", args)], options);
    const { result } = pi.events.findLast((event) => event.type === "tool_execution_end");
    return { requests, details: result.details, text: pi.results.at(-1).text };
  }

  /** On a slow machine the limit can fall before the child is at work, so the launch is made again with a longer one. */
  async function launchUntil(
    isAtWork: (requests: unknown[]) => boolean,
    world: World,
    skip,
    agent: string,
    step: Step,
  ) {
    const first = await launch(world, skip, limited(agent), step);
    return isAtWork(first.requests) ? first : launch(world, skip, limited(agent, 3 * LIMIT_MS), step);
  }

  test("a writer finishes a command that runs past its limit, and gets no default one", async ({ world, skip }) => {
    const { requests, details, text } = await launch(world, skip, limited("scribe"), SLOW, say("All written."));
    expect(world.repo.read("log"), text).toBe("started\nfinished\n");
    expect(text).toContain("All written.");
    expect(details.results[0].timedOut).toBeFalsy();
    expect(details.timeoutMs).toBe(recent ? 2_147_483_647 : undefined);
    expect(timesIn(requests[0], CHECKPOINT)).toBe(1);
  });

  test("with the guard off, the same writer is cut in the middle of its command", async ({ world, skip }) => {
    world.settings({ guards: { timeouts: false } });
    const slower = bash(`echo started > log; sleep ${(3 * LIMIT_MS) / 1000 + 10}; echo finished >> log`);
    const { text } = await launchUntil(() => world.repo.has("log"), world, skip, "scribe", slower);
    expect(world.repo.read("log"), text).toBe("started\n");
    expect(text).toMatch(/timed out/i);
  });

  test("a custom read-only agent keeps its limit", async ({ world, skip }) => {
    const { requests, text } = await launchUntil(({ length }) => length > 0, world, skip, "reader", { silent: true });
    expect(text).toMatch(/timed out/i);
    expect(timesIn(requests[0], CHECKPOINT)).toBe(0);
  });

  test("of the children of a chain or a workflow, only the writer is asked to checkpoint", async ({ world, skip }) => {
    const [first, second] = ["scribe", "reader"].map((agent) => ({ agent, task: "The child's task." }));
    const script = `await runs.run("a", ${JSON.stringify(first)}); return runs.run("b", ${JSON.stringify(second)});`;
    const args = recent
      ? { async: false, options: { script, timeoutMs: 1 } }
      : { chain: [first, { ...second, task: "{task}" }], timeoutMs: 1 };
    const { requests, text } = await launch(world, skip, args, say("Seen."));
    expect(
      requests.map((request) => timesIn(request, CHECKPOINT)),
      text,
    ).toEqual([1, 0]);
  });
});
