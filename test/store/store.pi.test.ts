import { readdirSync, statSync } from "node:fs";
import { expect } from "vitest";
import { Lease } from "../../src/store/lease.ts";
import { Store } from "../../src/store/store.ts";
import { bash, call, say } from "../../src/testing/index.ts";
import { manage, test } from "../support/world.ts";

test("a newer or damaged run.json costs only its run, is left as it is, and the error names it", async ({ world }) => {
  const { task } = world.script(say("Seen."));
  const [good, bad] = (await world.delegate({ task, agent: "scout" }, { task, agent: "scout" })).runs;
  const path = `belay/runs/${bad.id}/run.json`;
  const record = JSON.parse(world.agent.read(path));
  for (const [content, cause] of [
    [JSON.stringify({ ...record, format: 99 }), "has format 99, from a newer pi-belay. Update"],
    [JSON.stringify(record).slice(0, 50), "is damaged. Restore"],
    [JSON.stringify({ ...record, plan: null }), "is damaged. Restore"],
    [JSON.stringify({ ...record, notes: [null] }), "is damaged. Restore"],
    [JSON.stringify({ ...record, id: good.id }), "is damaged. Restore"],
  ]) {
    const stderr = expect.stringContaining(`${world.agent.write(path, content)} ${cause}`);
    const [list, resume] = await Promise.all([world.belay("ls", "--json"), world.belay("resume", bad.id)]);
    expect(list).toMatchObject({ code: 0, stderr, json: [{ id: good.id }] });
    expect(resume).toMatchObject({ code: 2, stderr });
    expect(world.agent.read(path)).toBe(content);
  }
  expect((await world.delegate({ task, agent: "scout" })).run.status).toBe("completed");
});

test("a run whose provider gave no usage is not taken for damaged", async ({ world }) => {
  const { run } = await world.delegate({ task: world.script(say("Seen.")).task, agent: "scout" });
  const store = new Store(world.agent.root);
  new Lease(store, store.read(run.id)).update({ usage: { ...run.usage, tokens: NaN, cost: NaN } });
  expect(await world.belay("show", run.id, "--json")).toMatchObject({ code: 0, json: { answer: "Seen." } });
});

test("every stored JSON file has a format version, and is private", async ({ world, repo }) => {
  const state = world.folder("copy");
  // The copy is made during a command, when the claim and the command's own files exist too.
  const { task } = world.script(
    call("write", { path: "a", content: "a\n" }),
    bash("chmod 600 a"),
    bash(`cp -pR ${world.agent.path("belay")} ${state.root}`),
    say("Wrote."),
  );
  const { run } = await world.delegate({ task });
  expect(repo.has("a")).toBe(true);
  const paths = readdirSync(state.root, { recursive: true, encoding: "utf8" }).filter(
    (path) => !/\/(git\/|index$)/.test(path),
  );
  expect(paths).toEqual(expect.arrayContaining([`belay/claims/${run.id}`, `belay/runs/${run.id}/journal.jsonl`]));
  // Pi writes the transcript, in its own format. Its folder keeps it private, as with git's files.
  for (const path of paths.filter((path) => !path.endsWith("session.jsonl"))) {
    const stats = statSync(state.path(path));
    expect(stats.mode & 0o077, path).toBe(0);
    if (!stats.isFile() || path.endsWith(".md")) continue;
    for (const line of state.read(path).trim().split("\n")) expect(JSON.parse(line).format, path).toBe(1);
  }
});

test("of two Pi processes that resume one run, one is refused", async ({ world }) => {
  const { run } = await world.delegate({ task: world.script(say("One.")).task });
  const answer = Promise.withResolvers<{ text: string }>();
  const again = world.script(() => answer.promise);
  const both = [0, 1].map(() =>
    world.startPi([manage("resume", run.id, { message: again.task }), manage("status", run.id)]),
  );
  const refusals = () => both.flatMap(({ results }) => results.slice(0, 1)).filter(({ isError }) => isError);
  await expect.poll(refusals).toMatchObject([{ text: expect.stringContaining(`Run ${run.id} is in use in process`) }]);
  await expect.poll(() => again.requests.length).toBe(1);
  answer.resolve(say("Two."));
  await Promise.all(both.map(({ exited }) => exited));
  expect(again.requests).toHaveLength(1);
  expect((await world.belay("show", run.id, "--json")).json).toMatchObject({ status: "completed", answer: "Two." });
});
