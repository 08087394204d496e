import assert from "node:assert/strict";
import * as fc from "fast-check";
import { readTextFile } from "../../../src/base/text-file.ts";
import { Refusal } from "../../../src/contract/refusal.ts";
import { chainName, readChain } from "../../../src/workflows/chain-file.ts";
import { claim, orRefusal, put, scratch } from "../claim.ts";
import { floods, MEGABYTE, mutated, SAVED_AS, savedElsewhere, textOf } from "../texts.ts";

async function read(content: string | Buffer) {
  const file = put(scratch("a.chain.md"), content);
  const text = readTextFile(file) ?? "";
  await orRefusal(() => chainName(text));
  const steps = await orRefusal(() => readChain(file, text));
  if (steps instanceof Refusal) assert.ok(steps.message.startsWith(file), steps.message);
  return steps;
}

const PARAGRAPHS = [
  "Look at {task}.",
  "Note: {previous}",
  "### Part",
  "```\n## not a step\nmodel: x\n```",
  "~~~~\n~~~\n~~~~",
];
const step = fc.record({
  options: fc.record(
    {
      agent: fc.constantFrom("scout", "my agent"),
      model: fc.constantFrom("sonnet", "a/b:high"),
      label: fc.constant("First: look"),
      skills: fc.subarray(["a", "-b"], { minLength: 1 }),
    },
    { requiredKeys: ["agent"], noNullPrototype: true },
  ),
  task: fc.array(fc.constantFrom(...PARAGRAPHS), { minLength: 1, maxLength: 3 }).map((parts) => parts.join("\n\n")),
});
const chain = fc.record({
  front: fc.constantFrom("", "---\nname: a\ndescription: b: c\n---\n", "\n---\nname: a\n---\nWords.\n", "---\n---\n"),
  steps: fc.array(step, { minLength: 1, maxLength: 4 }),
});

function written({ front, steps }: typeof chain extends fc.Arbitrary<infer T> ? T : never): string {
  const sections = steps.map(({ options: { agent, ...config }, task }, n) => {
    const lines = Object.entries({ ...config, as: `s${n}`, output: `${n}.md`, reads: n ? `${n - 1}.md` : false });
    return `## ${agent}\n${lines.map(([key, value]) => `${key}: ${value}\n`).join("")}\n${task}\n`;
  });
  return front + sections.join("\n");
}

const FRAMES = [
  ...["…", "---\n…\n---\n## a", "---\nname: …x\n---\n## a", "## …x", "## a\n…x", "## a\n…: 1", "## a\n\n…x"],
  ...["## a\nskills: …x", "## a\nreads: …x", "## a\noutput: a\n## b\nreads: …", "## a\noutputSchema: …x"],
  ...["## a\n\n{outputs.…}", "## a\n\n```…`"],
];

export const claims = {
  "every step is read as it was written": claim({
    inputs: chain,
    async holds(given) {
      const expected = given.steps.map((one, n) => ({
        ...one,
        as: `s${n}`,
        output: `${n}.md`,
        reads: n ? [`${n - 1}.md`] : [],
      }));
      assert.deepEqual(await read(written(given)), expected);
    },
  }),

  "any file is refused by name, or gives steps that need only earlier ones": claim({
    inputs: mutated(chain.map(written)),
    async holds(text) {
      const steps = await read(text);
      if (steps instanceof Refusal) return;
      assert.ok(steps.length);
      for (const [index, { task, options, reads }] of steps.entries()) {
        assert.ok(task && options.agent);
        for (const name of reads) assert.ok(steps.slice(0, index).some(({ output }) => output === name));
      }
    },
    runs: 1000,
  }),

  "line ends and encodings change nothing": claim({
    inputs: savedElsewhere(chain.map(written)),
    holds: async ({ text, form }) => assert.deepEqual(await read(SAVED_AS[form](text)), await read(text)),
  }),

  "no large file blows up": claim({
    inputs: floods(FRAMES),
    examples: [
      ["…", "## a\nas: a№\n", MEGABYTE],
      ["## a\n\n…", "{outputs.", MEGABYTE],
      ["## a\n\n…x…", "`", MEGABYTE],
      ["## a\n\n{outputs.…}", "a", MEGABYTE],
      ["## a\noutputSchema: …", "a", MEGABYTE],
    ],
    holds: (flood) => read(textOf(flood)),
    runs: 10,
  }),
};
