import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { beforeWrites } from "../support/full-disk.ts";
import { delegate, manage, test } from "../support/world.ts";

test("a child keeps its conversation when a full disk has torn a line of its transcript", async ({ world }) => {
  const tear = `real(file, data.slice(0, 60)); throw noSpace();`;
  beforeWrites(world, /runs.*session\.jsonl$/, `if (data.includes("Torn reply")) { ${tear} }`);
  const child = world.script(call("ls", {}), say("Torn reply."));
  const again = { task: "Again." };
  world.model.on(/Again\.$/, say("Whole reply."));
  const pi = await world.pi([
    delegate({ task: child.task, mode: "scout" }),
    manage("resume", "last", { message: again.task }),
  ]);
  const { run } = pi.results[1];
  expect(run.answer).toBe("Whole reply.");

  const next = world.script(say("Went on."));
  expect((await world.belay("resume", run.id, next.task, "--json")).json.answer).toBe("Went on.");
  expect(next.requests[0].messages.slice(0, 3)).toMatchObject([
    { text: child.task },
    { role: "assistant" },
    { role: "tool" },
  ]);
});
