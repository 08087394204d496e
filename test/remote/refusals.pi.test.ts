import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { type AddressInfo, connect, createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished } from "vitest";
import { loadSettings } from "../../src/config/settings.ts";
import { say } from "../../src/testing/index.ts";
import { remote, test, write } from "../support/cluster.ts";
import { held } from "../support/held.ts";
import { freePort } from "../support/temporal-server.ts";
import { delegate, PACKAGE, type World } from "../support/world.ts";

const runRemotely = (world: World, task = "Anything.") => world.belay("run", task, "--mode", "worktree", "--remote");
const refused = (text: string | RegExp) => ({ code: 2, stderr: expect.stringMatching(text) });

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

function certificate(world: World) {
  const folder = world.folder("tls");
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=localhost";
  const uses = ["subjectAltName=DNS:localhost", "basicConstraints=CA:FALSE"].flatMap((one) => ["-addext", one]);
  execFileSync("openssl", [...request.split(" "), ...uses], { cwd: folder.root, stdio: "ignore" });
  return { key: folder.read("key.pem"), cert: folder.read("cert.pem"), file: folder.path("cert.pem") };
}

test("what cannot run remotely is refused by name, and nothing runs here instead", async ({ world }) => {
  world.agent.write("agents/plugged.md", "---\ndescription: d\nextensions: npm:some-extension\n---\nGo.");
  const cases: [object, RegExp][] = [
    [{ mode: "direct" }, /Mode "direct" cannot run remotely/],
    [{ mode: undefined }, /Mode "direct" cannot run remotely/],
    [{ mode: "fork" }, /"fork" cannot run remotely/],
    [{ fork: true }, /"fork" cannot run remotely/],
    [{ mode: "scout", tools: ["read", "bash"] }, /"scout" with bash changes the checkout/],
    [{ agent: "plugged" }, /loads npm:some-extension, and a worker runs only its own/],
    [{}, /belay\.json has no "remote" setting/],
  ];
  const { task, requests } = world.script(say("Done."));
  const { results } = await world.pi(cases.map(([more]) => delegate(remote(task, more))));
  expect(results).toMatchObject(
    cases.map(([, text]) => ({ isError: true, runs: [], text: expect.stringMatching(text) })),
  );
  expect(requests).toEqual([]);
  expect(await world.belay("worker")).toMatchObject(refused(/has no "remote" setting/));
});

test("the setting is the user's alone, names its git remote, and holds no secret", async ({ world }) => {
  const read = async (settings: object) => {
    world.settings({ remote: settings });
    return (await loadSettings(world.agent.root, undefined)).remote;
  };
  const good = { address: "temporal.test", git: "git@host.test:runs.git" };
  expect(await read({ Address: " temporal.test ", GIT: good.git, api_key_env: "$KEY" })).toEqual({
    address: "temporal.test:7233",
    namespace: "default",
    taskQueue: "belay",
    git: good.git,
    apiKeyEnv: "KEY",
  });
  for (const [change, text] of [
    [{ git: undefined }, '"git" is missing'],
    [{ git: "origin" }, "must be a git URL"],
    [{ git: "--upload-pack=x" }, "must be a git URL"],
    [{ git: "ext::sh -c x" }, "must be a git URL"],
    [{ git: "https://me:hunter2@host.test/r.git" }, "holds a user name or password"],
    [{ address: "https://temporal.test" }, "a host and port"],
    [{ apiKeyEnv: "eyJ.hunter2" }, "the name of an environment variable"],
    [{ apiKey: "hunter2" }, '"apiKey" is not a known field'],
    [{ tlsCertEnv: "CERT" }, "go together"],
  ] as const) {
    const message = await read({ ...good, ...change }).catch((error) => error.message);
    expect(message).toMatch(/belay\.json, line 2: /);
    expect(message).toContain(text);
    expect(message).not.toContain("hunter2");
  }
  world.settings({});
  world.repo.write(".pi/belay.json", JSON.stringify({ remote: good }));
  await expect(loadSettings(world.agent.root, world.repo.root)).rejects.toThrow('"remote" is not for a project to set');
});

test("without Temporal's SDK, local runs work and the commands say what to install", async ({ world }) => {
  const installed = world.folder("app/node_modules/pi-belay");
  world.folder("app").write("package.json", "{}");
  for (const name of ["bin", "dist", "index.ts", "package.json"])
    cpSync(join(PACKAGE, name), installed.path(name), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8")).dependencies))
    symlinkSync(
      join(PACKAGE, "node_modules", name),
      join(world.folder(`app/node_modules/${dirname(name)}`).root, basename(name)),
    );
  world.settings({ remote: { address: "127.0.0.1:1", git: world.repo.root } });
  const belay = async (...args: string[]) => {
    const started = world.spawn(process.execPath, [installed.path("bin/belay.js"), ...args]);
    return { ...(await started.exited), stderr: started.stderr };
  };
  const install = `npm install --prefix ${world.folder("app").root} @temporalio/client`;
  expect(await belay("run", world.script(say("Done.")).task)).toMatchObject({ code: 0 });
  expect(await belay("worker")).toMatchObject(refused(`${install} @temporalio/worker`));
  expect(await belay("run", "Look.", "--mode", "scout", "--remote")).toMatchObject(refused(install));
});

test("a server that is down or silent is named, and nothing starts", async ({ world }) => {
  for (const port of [await freePort(), await listening(createServer((socket) => socket.on("error", () => {})))]) {
    world.settings({ remote: { address: `127.0.0.1:${port}`, git: world.repo.root } });
    const results = await Promise.all([runRemotely(world), world.belay("worker")]);
    expect(results).toMatchObject(results.map(() => refused(`Temporal at 127.0.0.1:${port}.* does not answer`)));
  }
  expect((await world.belay("ls", "--json")).json).toEqual([]);
  expect(world.model.requests).toEqual([]);
});

test("a queue with no worker, a wrong namespace and a git remote that is missing or silent are named", async ({
  world,
  cluster,
}) => {
  expect(await runRemotely(world)).toMatchObject(
    refused(`No worker answers on the task queue "${cluster.remote.taskQueue}"`),
  );
  await cluster.worker();
  const finding = async () =>
    (await world.belay("doctor", "--json")).json.findings.find(({ subject }) => subject === "remote");
  expect(await finding()).toMatchObject({ level: "ok" });
  const silent = await listening(createServer((socket) => socket.on("error", () => {})));
  for (const [change, text] of [
    [{ namespace: "nowhere" }, /Namespace not found: 'nowhere'/],
    [{ git: join(world.root, "none.git") }, /The git remote .*none\.git cannot be used/],
    [{ git: `git://127.0.0.1:${silent}/r.git` }, /The git remote .* cannot be used: git gave no answer in time/],
  ] as const) {
    cluster.settings({ remote: { ...cluster.remote, ...change } });
    expect(await runRemotely(world)).toMatchObject(refused(text));
  }
  expect(cluster.records).toEqual([]);
  expect(await finding()).toMatchObject({ level: "warning", message: expect.stringContaining("The git remote") });

  // The worker looks in its own git remote, and fails the run where that is another.
  const other = world.folder("other.git");
  other.git("init", "--quiet", "--bare");
  cluster.settings({ remote: { ...cluster.remote, git: other.root } });
  const { task, requests } = world.script(say("Done."));
  expect(await runRemotely(world, task)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the same "remote.git"'),
  });
  expect([requests, other.git("for-each-ref")]).toEqual([[], ""]);
  cluster.settings({});
  expect((await world.belay("resume", "last", "--json")).json).toMatchObject({ status: "completed", answer: "Done." });
});

test("a checkpoint that would write under .git is not taken in", async ({ world, repo, cluster }) => {
  const worker = await cluster.worker();
  const last = held(say("Done."));
  const run = world.startBelay(["run", world.script(write("a"), last.step).task, "--mode", "worktree", "--remote"]);
  await last.asked;
  await run.kill("SIGINT");
  await worker.kill();
  const [ref] = cluster.refs;
  const input = `commit ${ref}\ncommitter T <t@localhost> 0 +0000\ndata 0\nfrom ${ref}^0\nM 100755 inline after/.git/hooks/pre-commit\ndata 0\n`;
  execFileSync("git", ["fast-import", "--quiet"], { cwd: cluster.depot.root, input });
  expect((await world.belay("collect")).stdout).toContain(
    'holds ".git/hooks/pre-commit", which is not a project\'s file',
  );
  expect(repo.has(".git/hooks/pre-commit")).toBe(false);
});

test("the API key comes from its variable, and goes over TLS", async ({ world }) => {
  const { key, cert } = certificate(world);
  const sent: unknown[] = [];
  const server = createSecureServer({ key, cert }).on("stream", (stream, { authorization }) => {
    sent.push(authorization);
    stream.respond(
      { "content-type": "application/grpc", "grpc-status": 16, "grpc-message": "bad key" },
      { endStream: true },
    );
  });
  const address = `localhost:${await listening(server)}`;
  world.settings({ remote: { address, git: world.repo.root, apiKeyEnv: "THE_KEY", tlsCaEnv: "THE_CA" } });
  expect(await runRemotely(world)).toMatchObject(refused('"remote.apiKeyEnv" names THE_KEY, which is not set'));
  Object.assign(world.env, { THE_KEY: "s3cret", THE_CA: cert });
  expect(await runRemotely(world)).toMatchObject(refused("bad key"));
  expect(sent).toEqual(["Bearer s3cret"]);
});

test("both sides reach a server that demands a client certificate", async ({ world, repo, cluster }) => {
  const { key, cert, file } = certificate(world);
  const options = { key, cert, ca: cert, requestCert: true, rejectUnauthorized: true, ALPNProtocols: ["h2"] };
  const proxy = createTlsServer(options, (socket) => {
    const inner = connect(Number(cluster.server.address.split(":")[1]), "127.0.0.1");
    for (const side of [socket, inner]) side.on("error", () => {});
    socket.pipe(inner).pipe(socket);
  });
  Object.assign(cluster.remote, { address: `localhost:${await listening(proxy)}`, tlsCaEnv: "CERT" });
  const env = { CERT: file, KEY: key };
  Object.assign(world.env, env);
  cluster.settings({});
  expect(await runRemotely(world)).toMatchObject(refused("does not answer"));
  Object.assign(cluster.remote, { tlsCertEnv: "CERT", tlsKeyEnv: "KEY" });
  cluster.settings({});
  await cluster.worker({}, (machine) => Object.assign(machine.env, env));
  expect(await runRemotely(world, world.script(write("a"), say("Done.")).task)).toMatchObject({ code: 0 });
  expect(repo.read("a")).toBe("a\n");
});
