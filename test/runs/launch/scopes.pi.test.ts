import { expect } from "vitest";
import { bash, say } from "../../../src/testing/index.ts";
import { agentFile } from "../../support/agent-files.ts";
import { delegate, test } from "../../support/fake/embedded.ts";
import { echo } from "../../support/rights.ts";
import { withoutSandbox } from "../../support/sandbox.ts";
import { test as realTest } from "../../support/world.ts";

const ASKS = agentFile('permission:\n  bash:\n    "*": deny\n    "mkdir *": allow\n    "touch *": ask');

test("`ask` puts each call to the user, and denies it where there is none", async ({ world, repo }) => {
  world.agent.write("agents/asks.md", ASKS);
  const child = world.script(
    ...["mkdir free", "touch yes", "touch no", "cp yes never"].map((line) => bash(line)),
    say("Done."),
  );
  const isConfirm = ({ type, method }) => type === "extension_ui_request" && method === "confirm";
  const pi = world.startRpc();

  const done = pi.prompt(world.script(delegate({ agent: "asks", name: "one", task: child.task }), say("Done.")).task);
  for (const [index, file] of ["yes", "no"].entries()) {
    const { id, title, message } = await pi.event(isConfirm, index + 1);
    expect([title, message]).toEqual(["[one] Allow this call of bash?", `touch ${file}`]);
    pi.send({ type: "extension_ui_response", id, confirmed: file === "yes" });
  }
  await done;
  await pi.quit();
  const { run } = await world.delegate({ agent: "asks", task: world.script(bash("touch alone"), echo).task });

  expect(["free", "yes", "no", "never", "alone"].filter((file) => repo.has(file))).toEqual(["free", "yes"]);
  expect(run.answer).toContain("no user to ask");
});

// In a process of its own, since each process looks for a sandbox only once.
realTest.runIf(process.platform === "linux")(
  "with no sandbox, a scoped reader has no shell and a warning",
  async ({ world }) => {
    withoutSandbox(world);
    world.agent.write("agents/a.md", agentFile("tools: Read, Bash(git diff:*)"));
    const { run } = await world.delegate({ agent: "a", task: world.script(say("Seen.")).task });
    expect(run).toMatchObject({
      mode: "scout",
      tools: ["read"],
      warnings: [{ code: "narrowed", text: expect.stringContaining("needs a sandbox: bash") }],
    });
  },
);
