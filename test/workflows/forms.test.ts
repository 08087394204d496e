import { expect } from "vitest";
import { call, httpError, type ModelRequest, say } from "../../src/testing/index.ts";
import { readChain } from "../../src/workflows/chain-file.ts";
import { test } from "../support/fake/world.ts";
import { sample } from "../support/sample.ts";

const asked = ({ messages }: ModelRequest) => messages[0].text;
const SAVED = [
  ["with LF", (text: string) => text],
  ["with a BOM and CRLF", (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
] as const;

const SCRIPT = `export const meta = {
  name: 'dead-links',
  description: 'Finds dead links',
  phases: [{ title: 'List' }, { title: 'Probe' }],
}

phase('List')
const listed = await agent(\`List the pages in \${args.root}, but none with
export default in it\`, { label: 'list', agentType: 'Explore', model: 'tiny', effort: 'low' })
const pages = await pipeline(
  listed.split('\\n'),
  (page) => agent(\`Probe \${page}\`, { phase: 'Probe', agentType: 'Plan' }),
  (found, page, index) => \`\${index} \${page} \${found}\`,
)
const gated = await parallel([
  () => agent('Mend it', { agentType: 'general-purpose', isolation: 'worktree', gate: 'test -f nowhere' }),
  () => { throw new Error('no luck') },
])
log(\`\${pages.length} pages\`)
return { pages, gated, target: budget.total }
`;

test.for(sample(SAVED.toReversed()))(
  "a script saved %s runs with its globals and options",
  async ([, save], { world, model, repo }) => {
    world.agent.write(
      "models.json",
      JSON.stringify({ providers: { scripted: model.provider(["scripted", "a-tiny-2"]) } }),
    );
    world.settings({ maxTokens: 1_000_000 });
    world.agent.write("workflows/dead-links.js", save(SCRIPT));
    world.agent.write("agents/mine.md", "---\nname: Plan\ndescription: Mine\ntools: read\n---\nPlan.");
    const list = model.on("List the pages", say("a.md\nb.md"));
    model.on("Probe a.md", say("fine"));
    model.on("Probe b.md", httpError(400));
    model.on("Mend it", call("write", { path: "a.md", content: "a\n" }), say("Mended."));
    model.on(/nowhere/, say("I cannot."));

    const { json } = await world.belay("workflow", "run", "dead-links", '{"root": "docs"}', "--json");

    expect(json.result, json.error).toEqual({
      pages: ["0 a.md fine", "1 b.md null"],
      gated: [null, null],
      target: null,
    });
    expect(asked(list[0])).toBe("List the pages in docs, but none with\nexport default in it");
    expect(list[0].body).toMatchObject({ model: "a-tiny-2", reasoning_effort: "low" });
    expect(json.runs.map(({ agent }) => agent)).toEqual(["scout", "Plan", "Plan", "general"]);
    expect(json.runs[0].name).toBe("list");
    expect(json.runs[3]).toMatchObject({ status: "failed", evidence: [{ check: "verify", ok: false }] });
    expect(repo.has("a.md")).toBe(false);
    expect(json.log).toEqual(["Phase: List", "Phase: Probe", expect.stringContaining("no luck"), "2 pages"]);
  },
);

const MODULE = `export const meta = { name: "notes", description: "Drafts release notes", profile: "standard" };

async function run({ agent, parallel, publishPrimaryArtifact }, input) {
  let running = 0;
  const gather = (kind) => async () => {
    const alone = ++running === 1;
    const found = await agent(\`Gather \${kind} for \${input}\`, { label: kind, title: "Gather" });
    running--;
    return \`\${found} (\${alone ? "alone" : "overlapped"})\`;
  };
  const parts = await parallel(["fixes", "features"].map(gather), { concurrency: 1, title: "Gathering" });
  const verdict = await agent("Decide", { choice: ["ship", "wait"] });
  return publishPrimaryArtifact("notes.md", [verdict, ...parts].join("\\n"));
}
export { run as default };
`;

test.for(sample(SAVED.toReversed()))(
  "a module saved %s runs with its dsl and input",
  async ([, save], { world, model }) => {
    world.agent.write("workflows/notes.workflow.mjs", save(MODULE));
    model.on("Gather", (request) => say(asked(request).split("\n")[0].toUpperCase()));
    model.on("Decide", say('{"choice": "ship"}'));

    const { json } = await world.belay("workflow", "run", "notes", "v2", "--json");

    expect(json.result, json.error).toBe("ship\nGATHER FIXES FOR V2 (alone)\nGATHER FEATURES FOR V2 (alone)");
    expect(json.runs[0].name).toBe("fixes: Gather");
    expect(json.log).toEqual(["Phase: Gathering", "Result: notes.md"]);
  },
);

const CHAIN = `---
name: upgrade
package: deps
description: Surveys, then plans
---

## scout
phase: Survey
label: Old calls
as: calls
output: calls.md

Survey {task}, in this form:

\`\`\`md
## Heading
model: text
\`\`\`

## planner
model: scripted/scripted:high
outputSchema: plan.json
progress: true

Order {outputs.calls}

## reviewer
reads: calls.md
skills: false

Weigh it.
`;

test.for(sample(SAVED.toReversed()))(
  "a chain saved %s passes answers on, and sends no config",
  async ([, save], { world, model }) => {
    world.agent.write("chains/deep/any.chain.md", save(CHAIN));
    world.agent.write("chains/deep/plan.json", save('{\n"type": "object", "required": ["first"]\n}'));
    const survey = model.on("Survey", say("two {task} $& calls"));
    const order = model.on("Order", say('{ "first": "parse" }'));
    const weigh = model.on("Weigh", say("Sound."));

    const { json } = await world.belay("workflow", "run", "deps.upgrade", "the parser", "--json");

    expect(json.result, json.error).toBe("Sound.");
    expect(asked(survey[0])).toBe(
      "Survey the parser, in this form:\n\n```md\n## Heading\nmodel: text\n```\n\nGive the content of calls.md as your answer. Do not write that file.",
    );
    expect(asked(order[0])).toBe("Order two {task} $& calls");
    expect(order[0].body.reasoning_effort).toBe("high");
    expect(asked(weigh[0])).toBe(
      'Weigh it.\n\ncalls.md, from an earlier step:\ntwo {task} $& calls\n\nThe previous step\'s answer:\n{"first":"parse"}',
    );
    expect(json.runs).toMatchObject([
      { agent: "scout", name: "Old calls" },
      { agent: "planner" },
      { agent: "reviewer" },
    ]);
    expect(json.log).toEqual(["Phase: Survey", "Step 2 of 3 (planner) is done."]);
  },
);

test("what another tool has and Belay lacks is refused by name, before a model is called", async ({ world, model }) => {
  const files = {
    "a.js": ["await agent('Go', { resume: 'fix' })", 'a.js, line 1: "resume" names "fix", and no step'],
    "b.js": ["\nawait workflow('b')", "b.js, line 2: workflow() goes only one level deep"],
    "c.js": ["await agent('Go', { agentType: 'Explorer' })", '"Explorer" is not a known agent'],
    "d.js": ["await agent('Go', { gate: 'true', verify: 'false' })", '"verify" and "gate" are both given'],
    "e.chain.md": ["## scout\n\nGo\n\n## scout\ntoolBudget: {}\n", 'line 6: "toolBudget" is not supported'],
    "f.chain.md": ["## scout\n", "Give that as the input"],
  };
  for (const [file, [text]] of Object.entries(files)) world.agent.write(`workflows/${file}`, text);

  const pi = await world.pi(Object.keys(files).map((file) => call("belay_workflow", { name: file[0] })));

  expect(pi.results.map(({ text }) => text)).toEqual(
    Object.values(files).map(([, why]) => expect.stringContaining(why)),
  );
  expect(model.requests).toEqual(pi.requests);
});

test.for([
  ["---\nname: a\nmodel: big\n---\n## a", '"model" means nothing in front matter'],
  ["---\nname: a\n---\n## a\nmodle: big", 'line 5: "modle" is not supported'],
  ["## a\nmodel: a\nModel: b", 'line 3: "Model" is given twice'],
  ["## a\noutputMode: file-only", 'line 1: "outputMode: file-only" needs an "output"'],
  ["## a\noutput: /tmp/a.md", "writes no file"],
  ["## a\nreads: a.md", '"a.md" is no earlier step'],
  ["## a\nas: x\n## b\nas: x", 'line 4: "as" needs a name'],
  ["## a\nas: x\n\n{outputs.x}", "line 4: {outputs.x} is no earlier step"],
  ["## a\n\nSee {chain_dir}", "{chain_dir} is not supported"],
  ["## a\noutputSchema: none.json", "none.json does not exist"],
  ["## a\n\n```\n## b", "line 3: this code fence never ends"],
  ["# a\nGo", 'needs a "## agent" section'],
])("the chain %j is refused", ([text, why]) => {
  expect(() => readChain("a.chain.md", text)).toThrow(why);
});

test("a step's task is kept without a blank line before it, and has a default", () => {
  expect(readChain("a.chain.md", "## a\n## b\nGo on\nmodel: big\nNote: this\n## c")).toMatchObject([
    { task: "{task}" },
    { task: "Go on\nNote: this", options: { model: "big" } },
    { task: "{previous}" },
  ]);
});
