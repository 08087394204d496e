import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { delegate, sandboxTest, type World } from "../support/fake/world.ts";
import { callFlow, flow } from "../support/workflow-files.ts";

const WARNING_FIRST = /not-landed.*The answer\./s;

/** A child whose edit is thrown away, in a file whose name is also HTML. */
const warned = (world: World) => ({
  task: world.script(bash("echo x > '<i>.txt'"), say("The answer.")).task,
  mode: "inspect",
});

sandboxTest("a warning comes before the answer in each report, and in the exported page", async ({ world }) => {
  const task = warned(world);
  flow(world, `return agent("${task.task}", { mode: "inspect" });`);
  const merged = async (...args: string[]) => {
    const { child, exited } = world.startBelay(args);
    const parts: string[] = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => parts.push(text));
    await exited;
    return parts.join("");
  };

  const [{ results }, run, workflow] = await Promise.all([
    world.pi([delegate(task), callFlow()]),
    merged("run", task.task, "--mode", "inspect"),
    merged("workflow", "run", "flow"),
  ]);

  for (const text of [results[0].text, results[1].text, run, workflow, await merged("show", "last")])
    expect(text).toMatch(WARNING_FIRST);
  expect(await merged("ls")).toMatch(/completed ! .*"!" marks/s);
  const { json } = await world.belay("show", "last", "--html", "--json");
  expect(readFileSync(json.html, "utf8")).toMatch(/<body><p [^>]*>WARNING \(not-landed\): [^<]*&#60;i&#62;\.txt/);
});
