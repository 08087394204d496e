import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { storedRuns } from "../support/held.ts";
import { peerPackage, withSharedCache } from "../support/pi-subagents.ts";
import { Terminal, test } from "../support/terminal.ts";
import { PACKAGE, PI } from "../support/world.ts";

test.for([true, false])(
  "beside @tintinweb/pi-subagents, one child gets a mention (Belay is first: %s)",
  async (isFirst, { world, skip }) => {
    const peer = await peerPackage("@tintinweb/pi-subagents", "0.19.0", skip);
    world.env.TMPDIR = withSharedCache(world.folder("tmp").root);
    world.agent.write("agents/shared.md", "---\nname: shared\ndescription: Both read this\ntools: read\n---\nLook.\n");
    world.agent.write("subagents.json", JSON.stringify({ agentMentions: "direct" }));
    const [first, second] = isFirst ? [PACKAGE, peer] : [peer, PACKAGE];
    const pi = new Terminal(world, [process.execPath, PI, "-e", first, "-e", second]);
    try {
      await pi.shows("[Extensions]");
      for (const [name, runs] of [
        ["scout", 1],
        ["agent:shared", 2],
        ["shared", isFirst ? 3 : 2],
        ["explore", isFirst ? 3 : 2],
      ] as const) {
        const child = world.script(say("Looked."));
        pi.type(`@${name} ${child.task}`);
        await pi.shows(child.task);
        pi.keys("Enter");
        await expect.poll(() => child.requests.length).toBe(1);
        expect(storedRuns(world)).toHaveLength(runs);
      }
      pi.type("@sha");
      await pi.shows(isFirst ? /@shared +start: Both/ : /@agent:shared +start: Both/);
    } finally {
      await pi.close();
    }
  },
);
