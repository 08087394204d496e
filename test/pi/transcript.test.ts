import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openTranscript } from "../../src/pi/transcript.ts";
import { Journal } from "../../src/store/journal.ts";
import { piSdk } from "../support/fake/sdk.ts";
import { scratch } from "../support/repositories.ts";

/** A child on a server that gives the first call of every turn the id "call_0". */
function child() {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const folder = scratch();
  const journal = join(folder, "journal.jsonl");
  const open = () => openTranscript(piSdk, join(folder, "session.jsonl"), folder, () => new Journal(journal).calls());
  const transcript = open();
  // Lines as the first release wrote them.
  const note = (line: object) => appendFileSync(journal, `\n${JSON.stringify({ format: 1, ...line, at: Date.now() })}`);
  return {
    asks() {
      vi.advanceTimersByTime(5);
      const content = [{ type: "toolCall", id: "call_0", name: "bash", arguments: {} }];
      transcript.appendMessage({ role: "assistant", content, stopReason: "toolUse" });
    },
    starts: () => note({ start: "call_0", summary: "bash: make" }),
    ends: () => note({ end: "call_0", ok: true, text: "Made." }),
    hears: () => transcript.appendMessage({ role: "toolResult", toolCallId: "call_0", content: [] }),
    setsClockBack: () => vi.setSystemTime(Date.now() - 60_000),
    toldAfterCrash: () => open().getBranch().at(-1).message.content[0].text,
  };
}

test.for([
  ["asks starts ends hears asks", "did not run"],
  ["asks starts hears asks", "did not run"],
  ["asks starts ends hears asks starts", "may have run"],
  ["asks starts ends hears asks starts ends", "finished"],
  ["asks setsClockBack starts ends", "finished"],
])("a crash after a child %s leaves a call that %s", ([steps, told]) => {
  const crashing = child();
  for (const step of steps.split(" ")) crashing[step]();
  expect(crashing.toldAfterCrash()).toContain(told);
});
