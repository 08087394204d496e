import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { installedPi } from "../support/installed.ts";
import { peerPackage, withSharedCache } from "../support/pi-subagents.ts";
import { ASK, echo } from "../support/rights.ts";
import { delegate, test, type World } from "../support/world.ts";

const inOwnTemp = (world: World) => ({ env: { TMPDIR: withSharedCache(world.folder("tmp").root) } });

/** A SearXNG server on loopback, with one result. */
async function searchServer() {
  const results = [{ title: "Knots", url: "http://127.0.0.1/knots", content: "A munter hitch holds." }];
  const server = createServer((_request, response) =>
    response.setHeader("content-type", "application/json").end(JSON.stringify({ results })),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("with only web_enable active, children can search and the parent's tools stay", async ({ world, skip }) => {
  const folder = await peerPackage("pi-web-access", "0.48.0", skip);
  const searxngBaseUrl = await searchServer();
  const config = { toolActivation: "dynamic", provider: "searxng", workflow: "none", searxngBaseUrl };
  world.agent.write("web-search.json", JSON.stringify(config));
  const search = call("web_search", { query: "belay", provider: "searxng", workflow: "none" });
  const tasks = [{ agent: "researcher" }, { agent: "general" }, { tools: ["web_enable", "web_search"] }].map(
    (fields) => ({
      ...fields,
      task: world.script(call("web_enable", {}), search, echo).task,
    }),
  );
  const pi = await installedPi(world, [delegate(...tasks)], [folder], inOwnTemp(world));
  expect(pi.results[0].runs.map(({ answer }) => answer)).toEqual(
    tasks.map(() => expect.stringContaining("munter hitch")),
  );
  expect(pi.requests[0].tools).toContain("web_enable");
  expect(pi.requests[0].tools).not.toContain("web_search");
  expect(pi.requests[1].tools).toEqual(pi.requests[0].tools);
  expect(pi.events.filter(({ entry }) => entry?.customType === "web-search-results")).toEqual([]);
});

test.for([
  ["@tintinweb/pi-subagents", "0.19.0", "SubagentWorkflow"],
  ["pi-subagents", "0.88.1", "subagent"],
])("beside %s %s, a general child has none of its tools", async ([name, version, launcher], { world, skip }) => {
  const folder = await peerPackage(name, version, skip);
  const child = world.script(call(launcher, {}), echo);
  const steps = [delegate({ task: child.task }, { task: world.script(say("Over.")).task, agent: "worker" })];
  const pi = await installedPi(world, steps, [folder], inOwnTemp(world));
  expect(pi.requests[0].tools).toContain(launcher);
  expect(pi.requests[0].system).toContain("<belay_agents>");
  expect(child.requests[0].tools).toEqual(["read", "bash", "edit", "write", ASK]);
  expect(pi.results[0].runs).toMatchObject([{ answer: expect.stringContaining("not found") }, { status: "completed" }]);
});
