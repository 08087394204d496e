import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { inBackground, test } from "../support/fake/world.ts";
import { held, textIn } from "../support/held.ts";

test("an extension that waits for the model's run does not take its result from the model", async ({ world }) => {
  const reply = held(say("For the parent."));
  const busy = held(say("Done."));
  const child = world.script(reply.step);
  const reports = world.model.on("Report from Belay", say("Thanks."));

  const pi = world.startPi([inBackground({ task: child.task, agent: "scout" }), busy.step]);
  await busy.asked;
  const seen = await pi.api().watch("last", reply.release);
  busy.release();
  await pi.exited;

  expect(seen.answer).toBe("For the parent.");
  expect(textIn(reports[0])).toContain("For the parent.");
});
