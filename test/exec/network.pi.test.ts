import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { delegate, sandboxTest } from "../support/fake/embedded.ts";
import { serve, statusOf } from "../support/web.ts";
import { builder, refusalOf } from "./sandboxed-child.ts";

// macOS has neither a private loopback nor 127.0.0.2.
const test = sandboxTest.runIf(process.platform === "linux");

test("listed hosts are reached, others are refused with a warning, and the loopback stays private", async ({
  world,
}) => {
  const [local, privateLocal] = [await serve(), await serve()];
  const [listed, unlisted, down] = [await serve("127.0.0.2"), await serve("127.0.0.2"), await serve("127.0.0.2")];
  down.stop();
  world.settings({ sandbox: { network: [local.host.replace("127.0.0.1", " LocalHost"), listed.host, down.host] } });
  const ownServer = `node -e 'http.createServer((_, r) => r.end("own")).listen(8123, () => fetch("http://localhost:8123").then((r) => r.text()).then(console.log).then(process.exit))' 2>/dev/null`;
  const child = builder(
    world,
    statusOf(
      local.url,
      listed.url,
      `--proxytunnel ${listed.url}`,
      unlisted.url,
      privateLocal.url,
      `--noproxy '*' ${listed.url}`,
    ),
    `curl -s ${unlisted.url}; curl -sS https://made-up.test; curl -sS --proxytunnel ${down.url}; true`,
    ownServer,
  );

  const { run, text } = await world.delegate(child.spec);

  const [statuses, errors, own] = child.outputs();
  expect([statuses, own]).toEqual(["200 200 200 403 000 000", "own"]);
  expect(errors).toMatch(new RegExp(`refused ${unlisted.host}.*sandbox.network.*403.*502`, "s"));
  expect([unlisted.requests, privateLocal.requests]).toEqual([[], []]);
  expect(refusalOf(run)).toMatch(new RegExp(`refused ${unlisted.host}, made-up.test:443\\. .*"sandbox.network"`));
  expect(text).toContain(refusalOf(run));
  expect(child.requests[0].system).toContain(listed.host);
});

test("with no network npm tries only once, and no library for the network is loaded", async ({ world }) => {
  const registry = await serve();
  const loaded = world.folder("log").write("modules", "");
  const logsModules = world.folder("log").write(
    "hook.cjs",
    `const fs = require("fs");
    require("module").registerHooks({ resolve(name, context, next) {
      fs.appendFileSync(${JSON.stringify(loaded)}, name + "\\n");
      return next(name, context);
    } });`,
  );
  const env = { NODE_OPTIONS: `--require ${logsModules}` };
  const child = builder(world, `npm install --loglevel http --registry ${registry.url} tiny; true`);

  const { run } = (await world.pi([delegate(child.spec)], { env, ownProcess: true })).results[0];
  const withoutList = readFileSync(loaded, "utf8");
  world.settings({ sandbox: { network: [] } });
  await world.pi([delegate(builder(world, "true").spec)], { env, ownProcess: true });

  expect(child.outputs()[0]).toContain("attempt 1 failed");
  expect(child.outputs()[0]).not.toContain("attempt 2");
  expect([registry.requests, refusalOf(run)]).toEqual([[], undefined]);
  expect(withoutList).not.toMatch(/proxy-chain|sandbox-runtime/);
  expect(readFileSync(loaded, "utf8")).toContain("proxy-chain");
});
