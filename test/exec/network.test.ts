import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { delegate, manage, sandboxTest } from "../support/fake/world.ts";
import { serve, statusOf } from "../support/web.ts";
import { builder, refusalOf } from "./sandboxed-child.ts";

// macOS has neither a private loopback nor 127.0.0.2.
const test = sandboxTest.runIf(process.platform === "linux");

test("the warning follows a quick resume, and goes as its hosts are allowed", async ({ world }) => {
  world.settings({ sandbox: { network: [] } });
  const [first, second] = [builder(world, statusOf("http://a.test")), builder(world, statusOf("http://b.test"))];
  const resume = (id: string, message: string) => manage("resume", id, { message });

  const { results } = await world.pi([delegate(first.spec), resume("last", second.task)]);
  const warnings = [refusalOf(results[1].run)];
  for (const network of [["a.test"], true]) {
    world.settings({ sandbox: { network } });
    warnings.push(
      refusalOf((await world.pi([resume(results[0].run.id, world.script(say("Done.")).task)])).results[0].run),
    );
  }

  expect(warnings).toEqual([
    expect.stringContaining("refused a.test:80, b.test:80."),
    expect.stringContaining("refused b.test:80."),
    undefined,
  ]);
});

test("the user is asked once for each host, and only always outlasts the run, in that project", async ({ world }) => {
  const [once, always, no] = [await serve("127.0.0.2"), await serve("127.0.0.2"), await serve("127.0.0.2")];
  world.settings({ sandbox: { network: [] } });
  const all = statusOf(once.url, always.url, no.url);
  const asked = builder(world, `curl -s ${once.url} & curl -s ${once.url}; wait`, all, all);
  const isQuestion = ({ type, method }) => type === "extension_ui_request" && method === "select";
  const reader = builder(world, statusOf(always.url, "http://made-up.test"));
  const pi = world.startRpc();

  const settled = pi.prompt(
    world.script(delegate(asked.spec), delegate({ ...reader.spec, mode: "inspect" }), say("Done.")).task,
  );
  for (const [index, { host }] of [once, always, no].entries()) {
    const { id, title, options } = await pi.event(isQuestion, index + 1);
    expect([title, ...options]).toEqual([host, "Once", "Always", "No"].map((part) => expect.stringContaining(part)));
    pi.send({ type: "extension_ui_response", id, value: options[index] });
  }
  await settled;
  const other = world.folder("other");
  other.git("init", "--quiet");
  other.commit({ "README.md": "other\n" });
  const [later, elsewhere] = [builder(world, all), builder(world, all)];
  await world.delegate(later.spec, { ...elsewhere.spec, cwd: other.root });

  expect(pi.events.filter(isQuestion)).toHaveLength(3);
  expect(asked.outputs()).toEqual(["hihi", "200 200 403", "200 200 403"]);
  expect(reader.outputs()).toEqual(["000 000"]);
  expect(refusalOf(pi.results[0].run)).toContain(`refused ${no.host}.`);
  expect([...later.outputs(), ...elsewhere.outputs()]).toEqual(["403 200 403", "403 403 403"]);
});

test("npm installs through the user's own proxy, whose password the child never sees", async ({ world, repo }) => {
  const source = world.folder("source");
  source.write("package/package.json", '{"name": "tiny", "version": "1.0.0"}');
  source.write("package/index.js", 'module.exports = "installed";');
  execFileSync("tar", ["czf", "tiny.tgz", "package"], { cwd: source.root });
  const versions = { "1.0.0": { name: "tiny", version: "1.0.0", dist: { tarball: "http://files.npm.test/tiny.tgz" } } };
  // It answers for the made-up hosts, so that their names are never looked up.
  const upstream = await serve("127.0.0.1", ({ url }, response) =>
    response.end(
      url?.endsWith(".tgz")
        ? readFileSync(source.path("tiny.tgz"))
        : JSON.stringify({ name: "tiny", "dist-tags": { latest: "1.0.0" }, versions }),
    ),
  );
  upstream.server.on("connect", (request, socket) => {
    upstream.requests.push(request);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    upstream.server.emit("connection", socket);
  });
  repo.commit({ "package.json": "{}\n", ".gitignore": "node_modules\n" });
  world.settings({ sandbox: { network: ["*.npm.test:80"] } });
  const child = builder(world, `npm install --silent --no-audit tiny && node -p 'require("tiny")'`, "env");
  const env = {
    http_proxy: `http://me:fake-secret@${upstream.host}`,
    no_proxy: "127.0.0.1",
    npm_config_registry: "http://index.npm.test",
  };

  const { run } = (await world.pi([delegate(child.spec)], { env })).results[0];

  expect(child.outputs()).toEqual(["installed", expect.not.stringContaining("fake-secret")]);
  expect(upstream.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("me:fake-secret")}`);
  expect([run.changes.files, refusalOf(run)]).toEqual([["package-lock.json", "package.json"], undefined]);
});
