import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { remote, test } from "../support/cluster.ts";
import { serve, statusOf } from "../support/web.ts";

test.runIf(process.platform === "linux")(
  "a worker allows the hosts on both lists, and its warning comes back",
  async ({ world, cluster }) => {
    const [both, users, workers] = [await serve("127.0.0.2"), await serve("127.0.0.2"), await serve("127.0.0.2")];
    cluster.settings({ sandbox: { network: [both.host, users.host] } });
    await cluster.worker({ sandbox: { network: [both.host, workers.host] } });
    const child = world.script(bash(statusOf(both.url, users.url, workers.url)), say("Ran."));

    const { run } = await world.delegate(remote(child.task, { mode: "sandbox" }));

    expect(child.requests[1].messages.at(-1).text.trim()).toBe("200 403 403");
    const text = expect.stringMatching(`refused ${users.host}, ${workers.host}\\. .* in the worker's`);
    expect(run.warnings).toEqual([{ code: "host-refused", text }]);
  },
);
