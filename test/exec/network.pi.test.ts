import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { sandboxTest } from "../support/sandbox.ts";
import { serve } from "../support/web.ts";
import { delegate } from "../support/world.ts";
import { builder, refusalOf } from "./sandboxed-child.ts";

// macOS has neither a private loopback nor 127.0.0.2.
const test = sandboxTest.runIf(process.platform === "linux");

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

  const { run } = (await world.pi([delegate(child.spec)], { env })).results[0];
  const withoutList = readFileSync(loaded, "utf8");
  world.settings({ sandbox: { network: [] } });
  await world.pi([delegate(builder(world, "true").spec)], { env });

  expect(child.outputs()[0]).toContain("attempt 1 failed");
  expect(child.outputs()[0]).not.toContain("attempt 2");
  expect([registry.requests, refusalOf(run)]).toEqual([[], undefined]);
  expect(withoutList).not.toMatch(/proxy-chain|sandbox-runtime/);
  expect(readFileSync(loaded, "utf8")).toContain("proxy-chain");
});
