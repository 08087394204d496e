import { once } from "node:events";
import { globSync, readdirSync } from "node:fs";
import { delimiter, dirname, join, posix, relative } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { hasSandbox } from "../support/sandbox.ts";
import { delegate, PACKAGE, PI, test, type World } from "../support/world.ts";
import { NPM_ENV, release, SECRET } from "./release.ts";

const OLD_PI = "1.9.1";
const TOO_OLD = `Belay needs Pi 1.10 or later, and is off in this Pi (${OLD_PI}). Run "pi update".`;
const CREDENTIAL = /-----BEGIN [A-Z ]*PRIVATE KEY|_authToken=|\b(sk-|ghp_|npm_)[A-Za-z0-9-]{30,}|\bAKIA[A-Z0-9]{16}/;

let belay: Awaited<ReturnType<typeof release>>;
beforeAll(async () => {
  belay = await release();
});
afterAll(() => belay?.remove());

async function succeed(world: World, [command, ...args]: string[], options: Parameters<World["spawn"]>[2] = {}) {
  const started = world.spawn(command, args, options);
  // A program that is missing never exits.
  await once(started.child, "spawn");
  expect((await started.exited).code, started.stdout + started.stderr).toBe(0);
  return started;
}

const install = (world: World, ...command: string[]) =>
  succeed(world, command, { env: { ...NPM_ENV, PI_OFFLINE: "" } });

/** A task that needs the lazily loaded dependencies too: YAML for its agent, JSONC for settings, Pi's validator. */
function writer(world: World) {
  world.settings({ maxTurns: 10 });
  world.agent.write("agents/scribe.md", "---\nname: scribe\ndescription: Writes\ntools: [read, write]\n---\nWrite.\n");
  const { task } = world.script(call("write", { path: "a.txt", content: "a\n" }), say('{"files": 1}'));
  return { task, agent: "scribe", mode: "worktree", schema: '{"type": "object", "required": ["files"]}' };
}
const LANDED = { status: "completed", output: { files: 1 }, changes: { state: "applied", files: ["a.txt"] } };

/** With no `-e`: Pi has only what was installed. */
async function expectDelegation(world: World) {
  const review = call("belay_workflow", { name: "no-such-workflow" });
  const { task } = world.script(delegate(writer(world)), review, say("Done."));
  const { results, stderr } = await succeed(world, ["pi", "--mode", "json", "-p", task]);
  expect(results[0].run, results[0].text).toMatchObject(LANDED);
  expect(world.repo.read("a.txt")).toBe("a\n");
  expect(results[1].text, "the bundled workflows are found").toContain("council");
  expect(stderr).toBe("");
}

/** These load the rest: the sandbox, the shell's parser, the script's parser and Pi's QuickJS. */
async function expectBuilderAndScript(world: World) {
  const builder = world.script(bash("git log --oneline > built.txt"), say("Built."));
  const scout = world.script(say("Seen."));
  const script = `return (await agent("${scout.task}", { agent: "scout" })) + typeof process;`;
  const steps = [call("belay_workflow", { script })];
  if (hasSandbox) steps.push(delegate({ task: builder.task, agent: "builder", verify: "grep . built.txt" }));
  const { results } = await succeed(world, ["pi", "--mode", "json", "-p", world.script(...steps, say("Done.")).task]);
  expect(results[0]).toMatchObject({ isError: false, text: expect.stringContaining("Seen.undefined") });
  if (!hasSandbox) return;
  expect(results[1].run, results[1].text).toMatchObject({
    mode: "sandbox",
    changes: { state: "applied", files: ["built.txt"] },
    evidence: [{ check: "verify", ok: true }],
  });
  expect(world.repo.read("built.txt")).toBe(world.repo.git("log", "--oneline"));
}

test("an older Pi gives one clear message and goes on working, and the binary refuses", async ({ world, model }) => {
  const prefix = world.folder("old");
  const old = `@earendil-works/pi-coding-agent@${OLD_PI}`;
  await install(world, "npm", "install", "--global", "--ignore-scripts", "--prefix", prefix.root, old);
  const pi = prefix.path("bin", "pi");
  await install(world, pi, "install", `npm:pi-belay@file:${belay.tarball}`);

  // This copy of Belay is a second one, beside the installed one.
  const env = { PATH: [dirname(pi), world.env.PATH].join(delimiter) };
  const cli = world.spawn(join(belay.path, "bin", "belay.js"), ["run", "Anything"], { env });
  expect({ ...(await cli.exited), stderr: cli.stderr }).toMatchObject({ code: 2, stderr: `belay: ${TOO_OLD}\n` });
  expect(model.requests).toEqual([]);

  const { task, requests } = world.script(say("Still here."));
  expect(await succeed(world, [pi, "-p", task])).toMatchObject({ stdout: "Still here.\n", stderr: `${TOO_OLD}\n` });
  expect(requests[0].tools).toEqual(["read", "bash", "edit", "write"]);

  const rpc = world.spawn(pi, ["--mode", "rpc"], {}, "pipe");
  rpc.send({ type: "get_state" });
  rpc.child.stdin.end();
  await rpc.exited;
  expect(rpc.events.filter(({ method }) => method === "notify").map(({ message }) => message)).toEqual([TOO_OLD]);
});

test("an install from a git URL has no build, and runs children and a script from the source", async ({ world }) => {
  await install(world, PI, "install", `git:${belay.gitUrl}`);
  const installed = globSync("git/*/user/pi-belay/{index.ts,dist,node_modules/@earendil-works/*}", {
    cwd: world.agent.root,
  });
  expect(installed.map((path) => posix.basename(path))).toEqual(["index.ts"]);
  await expectDelegation(world);
  await expectBuilderAndScript(world);
});

test("an install from the tarball runs children and a script", async ({ world }) => {
  await install(world, PI, "install", `npm:pi-belay@file:${belay.tarball}`);
  await expectDelegation(world);
  await expectBuilderAndScript(world);
});

test("an install from a path delegates", async ({ world }) => {
  await install(world, PI, "install", belay.path);
  await expectDelegation(world);
});

test("the binary of a global npm install delegates", async ({ world, repo }) => {
  const prefix = world.folder("global");
  await install(world, "npm", "install", "--global", "--prefix", prefix.root, belay.tarball);
  const { task, ...fields } = writer(world);
  const options = Object.entries(fields).flatMap(([name, value]) => [`--${name}`, value]);
  const { stdout } = await succeed(world, [prefix.path("bin", "belay"), "run", task, ...options, "--json"]);
  expect(JSON.parse(stdout)).toMatchObject(LANDED);
  expect(repo.read("a.txt")).toBe("a\n");
});

test("the tarball has what its manifest names, with types, and no tests or credentials", async ({ world }) => {
  const user = world.folder("user");
  const unpacked = world.folder("user/node_modules/pi-belay");
  await succeed(world, ["tar", "-xzf", belay.tarball, "--strip-components=1"], { cwd: unpacked.root });
  const files = readdirSync(unpacked.root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(unpacked.root, join(parentPath, name)));
  expect(files.filter((file) => /(^|\/)(\.|(tests?|bench)\/)|\.test\./.test(file))).toEqual([]);
  expect(files.filter((file) => unpacked.read(file).includes(SECRET) || CREDENTIAL.test(unpacked.read(file)))).toEqual(
    [],
  );

  const { bin, exports, pi } = JSON.parse(unpacked.read("package.json"));
  const paths = (value: unknown): string[] =>
    typeof value === "string" ? [value] : Object.values(value).flatMap(paths);
  expect(paths([bin, exports, pi]).filter((path) => !unpacked.has(path))).toEqual([]);

  const modules = Object.keys(exports).filter((name) => name !== "./package.json");
  const source = modules.map((name, i) => `export type * as m${i} from "${posix.join("pi-belay", name)}";\n`);
  user.write("use.mts", source.join(""));
  const strict = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node"];
  await succeed(world, ["tsc", ...strict, "--typeRoots", join(PACKAGE, "node_modules", "@types"), "use.mts"], {
    cwd: user.root,
  });
});
