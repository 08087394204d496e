import { spawn } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { bash, say } from "../../../src/testing/index.ts";
import { holdPoint } from "../../support/commands.ts";
import { BELAY, delegate, PACKAGE, PI, test, type World } from "../../support/fake/embedded.ts";
import { Process } from "../../support/process.ts";
import { sample } from "../../support/sample.ts";
import { hasSandbox, withoutSandbox } from "../../support/sandbox.ts";

/** Another copy of the package, with its runtime dependencies only. */
function copyOfBelay(world: World, code: "src" | "dist") {
  const copy = world.folder("other belay");
  for (const path of ["package.json", "index.ts", "workflows", code])
    cpSync(join(PACKAGE, path), copy.path(path), { recursive: true });
  copy.write("node_modules/.keep", "");
  for (const name of ["@exodus", "commander", "diff", "jsonc-parser", "unbash"])
    symlinkSync(join(PACKAGE, "node_modules", name), copy.path("node_modules", name));
  return copy.root;
}

test("a run can be listed, shown, diffed, undone and applied, and a conflict exits with 1", async ({ world, repo }) => {
  const { task } = world.script(bash("echo changed > README.md"), say("Wrote."));
  expect(await world.belay("ls", "--json")).toMatchObject({ code: 0, json: [] });

  const { code, json: run } = await world.belay("run", task, "--name", "edit", "--json");

  expect({ code, run }).toMatchObject({
    code: 0,
    run: { status: "completed", answer: "Wrote.", changes: { state: "applied", files: ["README.md"] } },
  });
  expect((await world.belay("ls", "--json")).json).toEqual([run]);
  expect((await world.belay("ls")).stdout).toMatch(new RegExp(`${run.id} +completed +direct +applied, 1 file +edit`));
  expect((await world.belay("show", run.id.slice(0, 3), "--json")).json).toEqual(run);
  expect((await world.belay("show", "edit")).stdout).toMatch(/belay undo .*git --git-dir=.*Wrote\.\n$/s);
  expect((await world.belay("diff", "last", "--json")).json).toEqual({
    ...run,
    diff: expect.stringContaining("-hello\n+changed\n"),
  });
  const patch = world.folder("out").write("patch", (await world.belay("diff", "last")).stdout);

  expect(await world.belay("undo", "last", "--json")).toMatchObject({
    code: 0,
    json: { changes: { state: "undone" } },
  });
  expect(repo.read("README.md")).toBe("hello\n");
  repo.git("apply", "--check", patch);
  expect(await world.belay("apply", "last", "--json")).toMatchObject({ code: 0, json: { changes: run.changes } });
  expect(repo.read("README.md")).toBe("changed\n");

  repo.write("README.md", "mine\n");
  expect(await world.belay("undo", "last")).toMatchObject({ code: 1, stderr: expect.stringContaining("README.md") });
  expect(repo.read("README.md")).toBe("mine\n");
});

test("with no provider set up, a run is refused with the way out", async ({ world }) => {
  world.agent.write("models.json", '{ "providers": {} }');

  expect(await world.belay("run", "x")).toMatchObject({ code: 2, stderr: expect.stringContaining("/login") });
});

test("a folder or a plain file named pi on the PATH is passed over, as a shell does", async ({ world }) => {
  const decoys = world.folder("decoys");
  decoys.write("a/pi/notes.txt", "");
  decoys.write("b/pi", "");
  const PATH = [decoys.path("a"), decoys.path("b"), world.env.PATH].join(delimiter);

  const belay = world.startBelay(["run", world.script(say("Here.")).task], { env: { PATH } });

  expect(await belay.exited, belay.stderr).toMatchObject({ code: 0 });
});

test("the user's extensions apply, and what they print stays out of the JSON", async ({ world, repo }) => {
  world.extension(
    "guard",
    `console.log("Guard is on.");
    pi.on("tool_call", ({ input }) => (input.command?.includes("rm") ? { block: true, reason: "No rm here." } : undefined));`,
  );
  const requests = world.model.on("--clean", bash("rm README.md"), ({ messages }) => say(messages.at(-1).text));

  const belay = world.startBelay(["run", "--json", "--", "--clean up"], { ownProcess: true });
  await belay.exited;

  expect(requests[0].messages[0].text).toBe("--clean up");
  expect(JSON.parse(belay.stdout).answer).toContain("No rm here.");
  expect(repo.has("README.md")).toBe(true);
});

test("Belay installed in Pi from another path is not loaded twice", async ({ world, model }) => {
  model.install(world.agent.root, { packages: [copyOfBelay(world, "dist")] });
  const { task, requests } = world.script(say("Here."));
  const installed = world.script(say("Done."));
  await world.spawn(process.execPath, [PI, "-p", installed.task]).exited;
  expect(installed.requests[0].tools).toContain("belay_delegate");

  const { code, stderr } = await world.belay("run", task, "--json");

  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(requests).toHaveLength(1);
  expect(requests[0].tools).not.toContain("belay_delegate");
});

test.for(
  sample([
    ["SIGTERM", "the binary alone"],
    ["SIGINT", "the binary alone"],
    ["SIGINT", "the process group, as Ctrl-C does"],
  ] as const),
)("%s to %s, pauses the run with its command whole", async ([signal, target], { world, repo }) => {
  // Pi gets SIGINT in each case. Only a command that ends after that shows that Pi waits for it.
  const hold = holdPoint(world.folder("hold"));
  const release = `fs.writeFileSync(${JSON.stringify(world.folder("hold").path("go"))}, "")`;
  const preload = world.agent.write(
    "release.cjs",
    `const fs = require("node:fs");
    const { emit } = process;
    process.emit = (event, ...rest) => {
      if (event === "SIGINT" && process.title === "pi") setImmediate(() => ${release});
      return emit.call(process, event, ...rest);
    };`,
  );
  const env = { ...world.env, NODE_OPTIONS: `--require "${preload}"` };
  const { task, requests } = world.script(bash(`echo a > f; ${hold.command}; echo b >> f`), say("Finished."));
  const belay = new Process(
    spawn(process.execPath, [BELAY, "run", task, "--json"], { cwd: repo.root, env, detached: true }),
  );
  onTestFinished(() => belay.kill("SIGKILL"));
  await hold.reached();

  process.kill(target.includes("group") ? -belay.child.pid : belay.child.pid, signal);

  expect(await belay.exited, belay.stderr).toMatchObject({ code: 3 });
  const run = JSON.parse(belay.stdout);
  expect(run).toMatchObject({ status: "paused", reason: "shutdown", changes: { files: ["f"] } });
  expect([run.interrupted, requests.length, repo.read("f")]).toEqual([undefined, 1, "a\nb\n"]);
  expect(repo.git(`--git-dir=${run.checkpoint.repo}`, "show", `${run.checkpoint.commit}:f`)).toBe("a\nb\n");
  expect((await world.belay("resume", run.id, "--json")).json).toMatchObject({
    status: "completed",
    answer: "Finished.",
  });
});

test("the demo passes, says that its model is scripted, and leaves the user's set-up alone", async ({
  world,
  model,
}) => {
  const { code, stdout, stderr } = await world.belay("demo");

  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/The model is scripted.*paused \(timeout\).*completed.*undone/s);
  expect(stdout).toMatch(/Mon 7-17.*Wed closed.*Fri 9-21.*Both landed.*undo early.*undone/s);
  expect(stdout).toMatch(/The total is 0.*was refused.*both files landed.*reviewer.*-tea,3.*\+tea;3/s);
  expect(stdout).toMatch(/the third after the other two.*--branch menu.*has three commits/s);
  expect(stdout).toContain(hasSandbox ? "thrown away" : "no sandbox");
  expect(model.requests).toEqual([]);
  expect(world.agent.has("belay")).toBe(false);
});

// The two below cost ten seconds each: the demo starts many Pis, and Pi transpiles all of the source.
test.runIf(inject("exhaustive") && process.platform === "linux")(
  "the demo works without a sandbox, and says so",
  async ({ world }) => {
    withoutSandbox(world);
    const { code, stdout, stderr } = await world.belay("demo");

    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/no sandbox.*was refused.*both files landed.*\+tea;3.*reviewer is a scout/s);
  },
);

test.runIf(inject("exhaustive"))(
  "an install from git, which has no build, still delegates",
  async ({ world, repo }) => {
    world.settings({ maxTurns: 9 });
    const child = world.script(bash("echo a > a.txt"), say("Wrote."));
    const parent = world.script(delegate({ task: child.task }), say("Done."));

    const pi = world.spawn(process.execPath, [
      PI,
      "-e",
      copyOfBelay(world, "src"),
      "--mode",
      "json",
      "-p",
      parent.task,
    ]);

    expect(await pi.exited, pi.stderr).toMatchObject({ code: 0 });
    expect(pi.results[0].run, pi.results[0].text).toMatchObject({ status: "completed", changes: { files: ["a.txt"] } });
    expect(repo.read("a.txt")).toBe("a\n");
  },
);
