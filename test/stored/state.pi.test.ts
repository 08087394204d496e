import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import { expect, inject, onTestFinished } from "vitest";
import { RUN } from "../../src/store/record-shape.ts";
import { say } from "../../src/testing/index.ts";
import { manage, PACKAGE, test } from "../support/fake/embedded.ts";
import { textIn } from "../support/held.ts";
import { sample } from "../support/sample.ts";
import { resumeFlow } from "../support/workflow-files.ts";
import { World } from "../support/world.ts";
import { pack, unpack } from "./archive.ts";
import { makeState, write } from "./make.ts";
import { useRestrictedWork } from "./restricted-work.ts";

const KEPT = globSync("format-*", { cwd: import.meta.dirname });

async function goOnFrom(archive: string, format: number, world: World) {
  unpack(archive, world);
  // A kept folder grows old by the real clock. Nothing in it may fall due, or expire, until the test says so.
  world.settings({ retainDays: 36_500 });
  for (const path of globSync("belay/schedules/*.json", { cwd: world.agent.root }))
    world.agent.write(path, JSON.stringify({ ...JSON.parse(world.agent.read(path)), dueAt: Date.now() + 3_600_000 }));
  if (format >= 3) await useRestrictedWork(world);
  const { model, repo } = world;
  const belay = async (...args: string[]) => {
    const { code, stderr, json } = await world.belay(...args, "--json");
    expect(code, stderr).toBe(0);
    return json;
  };

  const listing = await world.belay("ls", "--json");
  expect(listing.stderr).toBe("");
  expect(Object.fromEntries(listing.json.map((run) => [run.name, run]))).toMatchObject({
    applied: { status: "completed", answer: "Applied.", changes: { state: "applied", files: ["applied.txt"] } },
    held: { status: "completed", answer: "Held.", changes: { state: "held", files: ["held.txt"] } },
    paused: { status: "paused", changes: { files: ["paused.txt"] }, usage: { toolCalls: 1 } },
  });
  expect((await world.belay("show", "paused")).stdout, "its journal").toMatch(/write.* paused\.txt/);

  const resumed = model.on(/./, say("Two."));
  expect(await resumeFlow(world)).toMatchObject({ code: 0, json: { replayed: 1, result: ["One.", "Two."] } });
  expect(resumed.map(textIn)).toEqual([expect.stringMatching(/Second step\..*second\.txt/s)]);

  const requests = model.on(/Finish\./, write("more.txt"), say("Finished."));
  const { results } = await world.pi([manage("resume", "paused", { message: "Finish." })]);
  expect(results[0].run).toMatchObject({ status: "completed", answer: "Finished.", changes: { state: "applied" } });
  expect(textIn(requests[0]), "its transcript").toMatch(/Pause\..*paused\.txt/s);
  expect(repo.read("paused.txt")).toBe("The paused.txt of a child.\n");

  expect((await belay("diff", "held")).diff).toContain("+The held.txt of a child.");
  await belay("apply", "held");
  expect(repo.read("held.txt")).toBe("The held.txt of a child.\n");

  expect(repo.has("applied.txt")).toBe(true);
  await belay("undo", "applied");

  const [{ id, dueAt }] = await belay("schedule", "ls");
  const schedule = `belay/schedules/${id}.json`;
  world.agent.write(schedule, world.agent.read(schedule).replace(String(dueAt), "1"));
  model.on("On time.", write("scheduled.txt"), say("Fired."));
  expect(await belay("schedule", "tick")).toMatchObject([{ schedule: id, status: "completed" }]);

  const files = ["first", "held", "more", "paused", "scheduled", "second"].map((name) => `?? ${name}.txt\n`);
  expect(repo.git("status", "--short")).toBe(files.join(""));
}

test.for(sample(KEPT.toSorted()))(
  "the work in the state folder %s can be taken up",
  { timeout: 240_000 },
  (name, { world }) => goOnFrom(join(import.meta.dirname, name), Number(name.replace("format-", "")), world),
);

// It starts two dozen Pis. Making a new kept folder needs it in any suite.
test.runIf(inject("exhaustive") || process.env.KEEP_STATE)(
  "a state folder made today can be kept in the same way",
  { timeout: 240_000 },
  async ({ world, model }) => {
    const name = process.env.KEEP_STATE;
    const archive = name ? join(import.meta.dirname, name) : join(world.root, "archive");
    expect(existsSync(archive), "A kept folder is never made again. Give a new name.").toBe(false);
    const maker = new World(model);
    onTestFinished(() => maker.remove());
    await makeState(maker);
    pack(maker, archive);

    for (const entry of readdirSync(archive, { recursive: true, withFileTypes: true })) {
      if (!entry.isFile()) continue;
      const file = join(entry.parentPath, entry.name);
      const content = String(
        /objects.\w\w$/.test(entry.parentPath) ? inflateSync(readFileSync(file)) : readFileSync(file),
      );
      for (const path of [maker.root, PACKAGE]) expect(content, file).not.toContain(path);
    }
    await goOnFrom(archive, RUN.format, world);
  },
);

test("every format so far has a kept state folder", () => {
  const formats = Array.from({ length: RUN.format }, (_, index) => `format-${index + 1}`);
  expect(KEPT, "CONTRIBUTING.md says how to make one").toEqual(expect.arrayContaining(formats));
});
