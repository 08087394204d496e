import { once } from "node:events";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { basename } from "node:path";
import { expect, onTestFinished } from "vitest";
import { say } from "../../src/testing/index.ts";
import { delegate, sandboxTest, test } from "../support/fake/world.ts";
import { VIEWS } from "../support/views.ts";
import { shell, tryWrite, visibleFolder } from "./sandboxed-child.ts";

const linuxTest = sandboxTest.runIf(process.platform === "linux");

async function listen(address: object) {
  const server = createServer((socket) => socket.on("error", () => {}).end());
  onTestFinished(() => void server.close());
  await once(server.listen(address), "listening");
  return server;
}

const connect = (address: object) =>
  `node -e 'net.connect(${JSON.stringify(address)}).on("connect", () => console.log("reached")).on("error", () => console.log("cut off"))'`;

sandboxTest("a shell writes in its workspace and nowhere else", async ({ world, repo }) => {
  const outside = visibleFolder(world);
  symlinkSync(outside.root, repo.path("link"));
  repo.commit({ ".gitignore": "node_modules\n" });
  repo.write("node_modules/pkg/index.js", "old\n");
  const refused = [outside.path("x"), "link/x", "../x"];
  const written = ["node_modules/pkg/index.js", "inside"];
  // In the mount view these are the view's own files, and in the copy view they cannot be written.
  const atCheckout = [repo.path(".git/x"), repo.path("node_modules/pkg/index.js")];

  for (const workspaceView of VIEWS) {
    world.settings({ workspaceView });
    const commands = [[...refused, ...written], atCheckout].map((paths) => paths.map(tryWrite).join("\n"));
    const { outputs, run } = await shell(world, commands, { apply: false });

    expect(outputs[0].split("\n")).toEqual([...refused.map(() => "refused"), ...written.map(() => "written")]);
    expect(run.changes).toEqual({ state: "held", files: ["inside"] });
    expect(readdirSync(outside.root)).toEqual([]);
    expect([repo.has(".git/x"), repo.read("node_modules/pkg/index.js")]).toEqual([false, "old\n"]);
  }
});

linuxTest("/tmp is private, lasts between commands, and is empty for the next run", async ({ world }) => {
  const users = world.folder("notes").write("x", "mine");
  const file = `/tmp/${basename(world.root)}-scratch`;

  const first = await shell(world, [`echo kept > ${file}; test -e ${users} || echo hidden`, `cat ${file}`]);
  const second = await shell(world, [`test -e ${file} || echo gone`]);

  expect([...first.outputs, ...second.outputs]).toEqual(["hidden", "kept", "gone"]);
  expect(existsSync(file)).toBe(false);
});

sandboxTest("there is no network until the user's settings allow it", async ({ world }) => {
  const host = "127.0.0.1";
  const { port } = (await listen({ host, port: 0 })).address() as AddressInfo;

  expect((await shell(world, [connect({ host, port })])).outputs).toEqual(["cut off"]);
  world.settings({ sandbox: { network: true } });
  expect((await shell(world, [connect({ host, port })])).outputs).toEqual(["reached"]);
});

test("a project cannot give itself the network", async ({ world, repo }) => {
  repo.commit({ ".pi/belay.json": JSON.stringify({ sandbox: { network: true } }) });
  const child = world.script(say("Ran."));

  const pi = await world.pi([delegate({ task: child.task, mode: "sandbox" })], { args: ["--approve"] });

  expect(pi.results[0]).toMatchObject({ isError: true, text: expect.stringContaining("not for a project to set") });
  expect(child.requests).toEqual([]);
});

sandboxTest("a unix socket is out of reach, with or without the network", async ({ world }) => {
  const path = visibleFolder(world).path("s");
  await listen({ path });

  expect((await shell(world, [connect({ path })], { mode: "direct" })).outputs).toEqual(["reached"]);
  for (const network of [false, true]) {
    world.settings({ sandbox: { network } });
    expect((await shell(world, [connect({ path })])).outputs).toEqual(["cut off"]);
  }
});

sandboxTest("git status and git diff show the child's changes beside the user's", async ({ world, repo }) => {
  repo.write("users.txt", "untracked\n");

  const { outputs } = await shell(world, ["echo more >> README.md; touch new", "git status --short", "git diff"]);

  expect(outputs[1]).toBe("M README.md\n?? new\n?? users.txt");
  expect(outputs[2]).toContain(" hello\n+more");
});

sandboxTest("commit, stash and checkout -b leave the user's git alone, and the files land", async ({ world, repo }) => {
  repo.write("README.md", "stashed\n");
  repo.git("stash");
  const state = () => [
    repo.git("for-each-ref"),
    repo.git("stash", "list"),
    repo.read(".git/HEAD"),
    repo.git("ls-files", "-s"),
  ];
  const before = state();

  const { outputs, run } = await shell(world, [
    "echo a > a && git add a && git commit -qm a && echo ok",
    "git checkout -qb topic && echo b > b && git add b && git commit -qm b && echo ok",
    "echo c > README.md && git stash -q && git stash apply -q >/dev/null && git stash list | grep -c .",
  ]);

  expect(outputs).toEqual(["ok", "ok", "1"]);
  expect(run.changes.state).toBe("applied");
  expect(["a", "b", "README.md"].map((file) => repo.read(file))).toEqual(["a\n", "b\n", "c\n"]);
  expect(state()).toEqual(before);
});

sandboxTest("verify is confined as the shell is", async ({ world }) => {
  const outside = visibleFolder(world);
  const verify = `${tryWrite(outside.path("leak"))} | grep refused && test -z "$OPENAI_API_KEY" && test -e made`;

  const { run } = await shell(world, ["touch made"], { verify }, { env: { OPENAI_API_KEY: "fake-secret" } });

  expect(run).toMatchObject({ evidence: [{ check: "verify", ok: true }], changes: { state: "applied" } });
  expect(outside.has("leak")).toBe(false);
});
