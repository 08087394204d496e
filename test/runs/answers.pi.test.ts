import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { test } from "../support/fake/embedded.ts";

const REPORT = "The fault is in the parser, which drops the last line. ".repeat(5);
const look = (text: string) => call("read", { path: "README.md" }, { text });

test('a report that stands before a final "see above" reaches the parent', async ({ world }) => {
  const { run, text } = await world.delegate({ task: world.script(look(REPORT), say("See above.")).task });
  expect(text).toContain(REPORT.trim());
  expect(readFileSync(run.answerFile, "utf8")).toBe(`${REPORT.trim()}\n\nSee above.`);
});

test("a short answer that does not point back stays as it is, and the report says where the rest is", async ({
  world,
}) => {
  const { runs, text } = await world.delegate(
    { task: world.script(look(REPORT), say("Fixed.")).task },
    { task: world.script(look("Let me look."), say("The value is above 3.")).task },
  );
  expect(runs.map(({ answer }) => answer)).toEqual(["Fixed.", "The value is above 3."]);
  const files = [...text.matchAll(/That text is in (\S+)/g)].map(([, file]) => readFileSync(file, "utf8"));
  expect(files).toEqual([REPORT.trim()]);
});

test("with a model whose cost is unknown, maxTokens still holds, and the report says so", async ({ world, model }) => {
  const provider = model.provider();
  for (const entry of provider.models) entry.cost = { input: 1, output: 1 };
  world.extension("unpriced", `pi.registerProvider("unpriced", ${JSON.stringify(provider)});`);
  world.settings({ maxCost: 5, maxTokens: 200 });
  const { task } = world.script(...Array(5).fill(look("")), say("Done."));
  const { run, text } = await world.delegate({ task, model: `unpriced/${provider.models[0].id}` });
  expect(run).toMatchObject({ status: "paused", reason: "budget", usage: { tokens: 220, cost: 0 } });
  expect(text).toMatch(/cost is unknown/);
});
