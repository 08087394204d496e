import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { remote, test, write } from "../support/cluster.ts";
import { twoProviders, UsageLimit } from "../support/usage-limit.ts";

test("a remote run waits here for a usage limit that its worker met", async ({ world, repo, cluster }) => {
  await cluster.worker();
  const limit = new UsageLimit(Date.now);
  const child = world.script(write("a"), () => {
    if (!limit.endsAt) limit.begin(3000);
    return limit.or(say("Done."))();
  });

  const { json } = await world.belay("run", child.task, "--remote", "--mode=worktree", "--wait-for-quota=1m", "--json");

  expect(json).toMatchObject({ status: "completed", changes: { state: "applied" } });
  expect(limit.refusals).toHaveLength(1);
  expect(repo.has("a")).toBe(true);
});

test("a worker takes the user's fallback and not its own, and keeps the run's own cap", async ({ world, cluster }) => {
  world.agent.write("models.json", twoProviders(world.model));
  cluster.settings({ fallbackModels: ["spare"] });
  await cluster.worker({ fallbackModels: ["cheap"] }, ({ agent }) =>
    agent.write("models.json", twoProviders(world.model)),
  );
  const limit = new UsageLimit(Date.now);
  limit.begin(3_600_000);
  const child = world.script(({ model, messages }) =>
    model === "spare" ? write(`f${messages.length}`) : limit.or(say("No."))(),
  );

  const { run } = await world.delegate(remote(child.task, { maxCost: 0.0002 }));

  expect(run).toMatchObject({ reason: "budget", model: "other/spare", warnings: [{ code: "model-fallback" }] });
  expect(child.requests.map(({ model }) => model)).toEqual(["scripted", "spare", "spare"]);
});
