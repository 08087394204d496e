import { execFileSync } from "node:child_process";
import { renameSync, symlinkSync } from "node:fs";
import { basename } from "node:path";
import { expect, inject } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { Folder } from "../support/folder.ts";
import { sample } from "../support/sample.ts";
import { sandboxTest } from "../support/sandbox.ts";
import { delegate, PACKAGE, test } from "../support/world.ts";
import { shell, tryWrite, visibleFolder } from "./sandboxed-child.ts";

const linuxTest = sandboxTest.runIf(process.platform === "linux");

sandboxTest("a shell reads no credentials, and inherits only the variables that it is given", async ({ world }) => {
  world.settings({ sandbox: { env: ["WANTED"] } });
  const home = visibleFolder(world);
  home.write("plain", "plain\n");
  home.write(".ssh/key", "fake-secret");
  home.write(".netrc", "fake-secret");
  execFileSync("cp", ["-R", world.agent.root, home.path("agent")]);
  home.write("agent/auth.json", JSON.stringify({ other: { type: "api_key", key: "fake-secret" } }));
  renameSync(home.path("agent/models.json"), home.path("models.json"));
  symlinkSync(home.path("models.json"), home.path("agent/models.json"));
  const env = {
    HOME: home.root,
    PI_CODING_AGENT_DIR: home.path("agent"),
    OPENAI_API_KEY: "fake-secret",
    WANTED: "yes",
  };
  const commands = ["cd; cat plain agent/auth.json models.json .ssh/key .netrc; true", "env", tryWrite("$HOME/x")];

  const { outputs } = await shell(world, commands, {}, { env });

  expect(outputs).toEqual([expect.stringMatching(/^plain$/m), expect.stringContaining("WANTED=yes"), "refused"]);
  expect(outputs.join()).not.toMatch(/fake-secret|scripted-key/);
});

linuxTest.for(sample(["a killed Pi", "its command"]))("no process outlives %s", async (end, { world }) => {
  const name = `${basename(world.root)}-job`;
  const isRunning = () => new RegExp(`^${name} `, "m").test(execFileSync("ps", ["-eo", "args"], { encoding: "utf8" }));
  const start = `setsid env -i bash -c 'touch up; exec -a ${name} sleep 60' >/dev/null 2>&1 &`;

  if (end === "its command") {
    expect((await shell(world, [`${start} until test -e up; do sleep 0.05; done`])).run.changes.files).toEqual(["up"]);
  } else {
    const pi = world.startPi([delegate({ task: world.script(bash(`${start} sleep 60`)).task, mode: "sandbox" })]);
    await expect.poll(isRunning).toBe(true);
    await pi.kill("SIGKILL");
  }

  await expect.poll(isRunning).toBe(false);
});

test.runIf(process.platform === "linux").for([
  ["missing", "sudo apt-get install bubblewrap"],
  ["unable to start", "cannot start bubblewrap (no namespaces)"],
])("the mode is refused, with the way out, when bubblewrap is %s", async ([state, message], { world }) => {
  const bin = world.folder("bin");
  symlinkSync(execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim(), bin.path("git"));
  if (state !== "missing")
    execFileSync("chmod", ["+x", bin.write("bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1")]);
  const child = world.script(say("Ran."));

  const pi = await world.pi([delegate({ task: child.task, mode: "sandbox" })], { env: { PATH: bin.root } });

  expect(pi.results[0]).toMatchObject({ isError: true, text: expect.stringContaining(message) });
  expect(child.requests).toEqual([]);
});

sandboxTest.runIf(inject("exhaustive"))(
  "this project passes its own Vitest tests in a sandboxed workspace",
  { timeout: 240_000 },
  async ({ world }) => {
    const project = new Folder(PACKAGE, world.env);
    const state = () => project.git("--no-optional-locks", "status", "--short", "--branch");
    const before = state();
    const added = "test/rules/added.test.ts";
    const content = `import { test } from "vitest";\ntest("runs", () => {});\n`;
    const child = world.script(call("write", { path: added, content }), say("Added a test."));
    const verify = "npx vitest run --project quick test/rules/added test/rules/rights";
    const task = { task: child.task, mode: "sandbox", apply: false, verify };

    const { run, text } = (await world.pi([delegate(task)], { cwd: PACKAGE })).results[0];

    expect(run, text).toMatchObject({
      status: "completed",
      evidence: [{ check: "verify", ok: true }],
      changes: { state: "held", files: [added] },
    });
    expect(state()).toBe(before);
  },
);
