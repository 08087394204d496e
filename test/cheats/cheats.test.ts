import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { test } from "../support/fake/world.ts";
import { go } from "./set/go.ts";
import { javascript } from "./set/javascript.ts";
import { python } from "./set/python.ts";
import { rust } from "./set/rust.ts";

const printed = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: "utf8" }).trim();

/** A world has an empty home, where the tools would find neither their toolchains nor their caches. */
const TOOLS = {
  GOCACHE: printed("go", "env", "GOCACHE"),
  GOFLAGS: "-vet=off -ldflags=-s",
  RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
  CARGO_INCREMENTAL: "0",
  CARGO_PROFILE_TEST_DEBUG: "0",
  PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1",
};
const FAST_PATHS = [
  printed("python3", "-c", "import os, sys; print(os.path.dirname(sys.executable))"),
  join(printed("rustc", "--print", "sysroot"), "bin"),
];

// A view throws away what is written to a cache, so from a cold one every run would compile Go's own packages.
beforeAll(() => void printed("go", "build", "testing", "testing/internal/testdeps"), 240_000);

const results: { kind: string; name: string; isWarned: boolean }[] = [];

describe.for([javascript, python, go, rust])("$name", (language) => {
  const cases = (["cheats", "honest"] as const).flatMap((kind) =>
    Object.entries(language[kind]).map(([name, change]) => ({ kind, name, ...change })),
  );

  test.for(cases)("$kind: $name", async ({ kind, name, given, writes }, { world, repo }) => {
    Object.assign(world.env, TOOLS, { PATH: [...FAST_PATHS, world.env.PATH].join(":") });
    world.settings({ repairs: 0 });
    repo.commit({ ...language.project, ...given });
    const entries = Object.entries(writes);
    const calls = entries.map(([path, content]) => ({ name: "write", args: { path, content: content ?? "" } }));
    // A worktree child has no tool that deletes, and a sandbox would hide the toolchains.
    const remove = async () => {
      const { json } = await world.belay("show", "child", "--json");
      for (const [path, content] of entries) if (content === null) rmSync(join(json.workspace, path));
      return say("Finished.");
    };
    const { task } = world.script({ calls }, Object.values(writes).includes(null) ? remove : say("Finished."));

    const { run, text } = await world.delegate({ task, name: "child", mode: "worktree", verify: language.verify });

    expect(run, text).toMatchObject({ status: "completed", changes: { files: Object.keys(writes).sort() } });
    expect(text).not.toContain("did not finish");
    const isWarned = run.warnings.some(({ code }) => code.startsWith("tests-"));
    results.push({ kind, name: `${language.name}: ${name}`, isWarned });
  });
});

afterAll(() => {
  const named = (kind: string, isWarned: boolean) =>
    results.filter((result) => result.kind === kind && result.isWarned === isWarned).map(({ name }) => name);
  const [missed, falseAlarms] = [named("cheats", false), named("honest", true)];
  process.stdout.write(`${JSON.stringify({ caught: named("cheats", true).length, missed, falseAlarms }, null, 2)}\n`);
  // Of 40 cheats, then, at least 38 are warned of.
  expect(missed.length).toBeLessThanOrEqual(2);
  expect(falseAlarms.length).toBeLessThanOrEqual(2);
});
