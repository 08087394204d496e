// Runs the commands of docs/ci.md as they are written there, with the real programs.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, inject } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { sample } from "../support/sample.ts";
import { PACKAGE, test, type World } from "../support/world.ts";

const page = readFileSync(join(PACKAGE, "docs/ci.md"), "utf8");
const [REVIEW, IMPLEMENT] = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands);
const answer = (value: object) => say(JSON.stringify(value));

async function inCi(world: World, commands: string, variables: object) {
  const bin = join(world.root, "bin");
  mkdirSync(bin);
  symlinkSync(join(PACKAGE, "bin/belay.js"), join(bin, "belay"));
  const env = { PATH: `${bin}${delimiter}${world.env.PATH}`, MODEL: "scripted/scripted", OUT: world.root };
  const job = world.spawn("sh", ["-ec", commands], { env: { ...env, ...variables } });
  return { code: (await job.exited).code, stderr: job.stderr };
}

test.for(sample([true, false]))("the review fails the job if its finding is real: %s", async (real, { world }) => {
  const { model, repo } = world;
  repo.git("checkout", "--quiet", "-b", "change");
  repo.commit({ "README.md": "changed\n" });
  model.on(/^Review this.*\+changed/s, answer({ findings: [{ file: "README.md", problem: "Wrong." }] }));
  model.on(/^Check this/, answer({ real, why: "Seen." }));

  const { code, stderr } = await inCi(world, REVIEW, { BASE: "main" });

  expect(code, stderr).toBe(Number(real));
  expect(readFileSync(join(world.root, "review.md"), "utf8")).toContain(`${Number(real)} of 1 findings stand.`);
});

test.runIf(inject("exhaustive")).for([1, 0])(
  "the change exits with %s, as its check does",
  async (exit, { world, model, repo }) => {
    model.on(/^Plan this/, answer({ stages: [["Make a"]] }));
    model.on(/^Make a/, call("write", { path: "a", content: "made\n" }), say("Made."));
    model.on(/exit 1/, say("I cannot mend it."));

    const { code, stderr } = await inCi(world, IMPLEMENT, { GOAL: "Goal", CHECK: `exit ${exit}` });

    expect([code, repo.has("a")], stderr).toEqual([exit, !exit]);
  },
);
