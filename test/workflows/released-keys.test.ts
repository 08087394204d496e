// A resume finds a finished step by its key, which hashes the step's request. These are the keys that the first release
// stores. If a bundled workflow's wording or options change, its paused runs would repeat their finished steps.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { call, type ModelRequest, say, silence } from "../../src/testing/index.ts";
import { test, type World } from "../support/fake/world.ts";
import { sample } from "../support/sample.ts";
import { resumeFlow } from "../support/workflow-files.ts";
import { PACKAGE } from "../support/world.ts";

const answer = (value: object) => say(JSON.stringify(value));

const RELEASED = [
  ["implement", '{"task":"Goal","verify":"true"}', "092a33d6a5cb71cd96d20b4d-1 9af1c63301e9cb27b997833a-1"],
  [
    "best-of",
    '{"task":"Make a","n":2}',
    "4f48211a54651360efa332e4-1 917d5f2656a69fd261b1be0c-1 9f2f7a66522259a3bde2b896-1",
  ],
  [
    "review",
    "HEAD",
    "8e98e8a51de4b7b63704ae4b-1 a0318fb4f5f3d1089300f7d5-1 eea28aa17742ed3bcf86b84d-1 f55a7b21fa870cae49f55fee-1",
  ],
  ["council", "Ship it?", "2f8f4dc4300f42bb630c7d7d-1 3ba195336d1d0d55de2dc001-1 3ed7c3c2d69bce6adbe44448-1"],
];

test.for(sample(RELEASED))(
  "%s asks for its steps under the keys of the first release",
  async ([name, input, keys], { world, model, repo }) => {
    repo.write("README.md", "changed\n");
    model.on(/^Plan this/, answer({ stages: [["Make a"]] }));
    model.on(/^Make a/, call("write", { path: "a", content: "made\n" }), say("Made."));
    model.on(/^Choose/, answer({ best: 1, why: "It is first." }));
    model.on(/^Review this/, ({ messages }: ModelRequest) =>
      answer({ findings: messages[0].text.includes("security") ? [{ file: "README.md", problem: "Wrong." }] : [] }),
    );
    model.on(/^Check this/, answer({ real: true, why: "Seen." }));
    model.on(/^Vote/, answer({ vote: "yes", why: "Fine." }));

    expect((await world.belay("workflow", "run", name, input, "--json")).json).toMatchObject({ status: "completed" });

    const [journal] = globSync(world.agent.path("belay/workflows/*/journal.jsonl"));
    const lines = readFileSync(journal, "utf8").trim().split("\n");
    expect([...new Set(lines.map((line) => JSON.parse(line).key))].sort().join(" ")).toBe(keys);
  },
);

/** Scripts steps that today's edition would word otherwise, or merge. `last` answers the last step of each workflow. */
function scriptSteps({ model, repo }: World, last: (value: object) => ReturnType<typeof say>) {
  repo.write("README.md", "changed\n");
  const findings = [{ file: "README.md", problem: "Wrong." }];
  const early = [
    model.on(/^Plan this/, answer({ stages: [["Make a"], ["Finish"]] })),
    model.on(/^Make a/, call("write", { path: "a", content: "made\n" }), say("Made.")),
    model.on(/^Review this/, answer({ findings })),
    model.on(/^Vote/, answer({ vote: "yes", why: "Fine." })),
  ];
  const late = model.on(/^(Finish|Choose|Check this|Vote on this as a sceptic)/, () => last(LAST));
  return { early, late };
}

const LAST = { best: 1, real: true, vote: "yes", why: "Fine." };
const PAUSED = [
  ["best-of", '{"task":"Make a","n":2,"verify":"true"}', 3],
  ["review", "HEAD", 6],
  ["implement", '{"task":"Goal","verify":"true"}', 3],
  ["council", "Ship it?", 3],
] as const;

function editRecord(world: World, edit: (record: { file: string }) => object) {
  const [file] = globSync(world.agent.path("belay/workflows/*/workflow.json"));
  writeFileSync(file, JSON.stringify(edit(JSON.parse(readFileSync(file, "utf8")))));
}

test.for(sample(PAUSED.slice(0, 2)))(
  "%s words the steps of a run with no edition as at first",
  async (row, { world }) => {
    const [name, input, steps] = row;
    const { late } = scriptSteps(world, answer);
    // Its input is refused before any step, which leaves a record with an empty journal.
    await world.belay("workflow", "run", name, "{");
    editRecord(world, (record) => ({ ...record, input, edition: undefined }));

    const { json } = await resumeFlow(world);

    expect([json.status, json.runs.length], json.error).toEqual(["completed", steps]);
    expect(late[0].messages[0].text).not.toContain("Its checks");
  },
);

/** The `bin/belay.js` of a build of an earlier release. */
const OLDER = process.env.OLDER_BELAY ?? "";

test.runIf(OLDER).for(PAUSED)("%s, as an older build left it paused, repeats no step", async (row, { world }) => {
  const [name, input, steps] = row;
  world.settings({ concurrency: 1 });
  const reached = Promise.withResolvers<void>();
  let isOlder = true;
  const { early } = scriptSteps(world, (value) => {
    reached.resolve();
    return isOlder ? silence() : answer(value);
  });
  const older = world.spawn(process.execPath, [OLDER, "workflow", "run", name, input, "--json"]);
  await reached.promise;
  expect(await older.kill("SIGINT")).toMatchObject({ code: 3 });
  const paused = JSON.parse(older.stdout).runs.map(({ id }) => id);
  const asked = early.flat().length;
  isOlder = false;
  world.model.on(/\[Belay\]/, answer(LAST));
  // An update in place puts today's file where the old one was.
  editRecord(world, (record) => ({ ...record, file: join(PACKAGE, "workflows", basename(record.file)) }));

  const today = world.real.startBelay(["workflow", "resume", "last", "--json"]);

  expect(await today.exited, today.stdout).toMatchObject({ code: 0 });
  const { runs, replayed } = JSON.parse(today.stdout);
  expect(runs.slice(0, paused.length).map(({ id }) => id)).toEqual(paused);
  expect([runs.length, replayed, early.flat().length]).toEqual([steps, paused.length - 1, asked]);
});

test.runIf(OLDER)("an older build refuses a run that has a cap", async ({ world }) => {
  const { early } = scriptSteps(world, answer);
  world.settings({ concurrency: 1 });
  const { json } = await world.belay("workflow", "run", "council", "Ship it?", "--max-cost", "0.000001", "--json");
  const older = world.spawn(process.execPath, [OLDER, "workflow", "resume", json.id]);
  expect([json.reason, (await older.exited).code, early.flat().length]).toEqual(["budget", 2, 1]);
});
