import { expect } from "vitest";
import { call, say, silence } from "../../src/testing/index.ts";
import { flow } from "../support/workflow-files.ts";
import type { World } from "../support/world.ts";
import { makeRestrictedWork, makeWaitingRun, writeBriefAgent } from "./restricted-work.ts";

export const write = (path: string) => call("write", { path, content: `The ${path} of a child.\n` });

/** Has the real Pi and CLI leave one of each thing that Belay stores for later. */
export async function makeState(world: World) {
  const { model } = world;
  writeBriefAgent(world);
  const agent = "brief";
  await makeRestrictedWork(world);

  model.on("Apply.", write("applied.txt"), say("Applied."));
  model.on("Hold.", write("held.txt"), say("Held."));
  const { runs } = await world.delegate(
    { name: "applied", task: "Apply.", agent, mode: "direct" },
    { name: "held", task: "Hold.", agent, mode: "worktree", apply: false, protect: ["README.md"], maxCost: 5 },
  );
  expect(runs.map(({ changes }) => changes.state)).toEqual(["applied", "held"]);

  const interrupt = async (task: string, file: string, ...args: string[]) => {
    const requests = model.on(task, write(file), silence());
    const belay = world.startBelay(args);
    await expect.poll(() => requests.length).toBe(2);
    expect(await belay.kill("SIGINT"), belay.stderr).toMatchObject({ code: 3 });
  };
  await interrupt("Pause.", "paused.txt", "run", "Pause.", "--name=paused", `--agent=${agent}`, "--mode=worktree");

  model.on("First step.", write("first.txt"), say("One."));
  flow(
    world,
    `const step = (task) => agent(task, { agent: "${agent}" });
     return [await step("First step."), await step("Second step.")];`,
  );
  await interrupt("Second step.", "second.txt", "workflow", "run", "flow");

  const yearly = ["--cron", "0 0 1 1 *", "--name=scheduled", "--mode=direct"];
  expect(await world.belay("schedule", "add", ...yearly, "On time.")).toMatchObject({ code: 0 });
  await makeWaitingRun(world);
}
