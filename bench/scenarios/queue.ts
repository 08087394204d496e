import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { call, say } from "../../src/testing/index.ts";
import { attempt, shellWord } from "../../src/text/plain.ts";
import { BELAY, OTHER } from "../contestants.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const VERIFY_SECONDS = 3;
let serial = 0;

/** Writers of one `write` and an answer. The one at `bad` fails `verify`, and does not mend that when it is sent back. */
async function land(stage: Stage, count: number, bad?: number): Promise<{ ms: number; verifies: number }> {
  const log = join(stage.root, "verifies");
  writeFileSync(log, "");
  const verify = `echo >> ${shellWord(log)}; sleep ${VERIFY_SECONDS}; ! grep -q BAD *.txt`;
  const files = Array.from(
    { length: count },
    (_, index) => [`${++serial}.txt`, index === bad ? "BAD" : "good"] as const,
  );
  for (const [path, content] of files) stage.model.on(`Write ${path}`, call("write", { path, content }), say(path));
  const tasks = files.map(([path]) => ({ task: `Write ${path}`, mode: "worktree", verify }));
  const parent = stage.model.on("Delegate", call("belay_delegate", { tasks }), say("Done."));
  await stage.pi("Delegate to writers.");
  const wrong = files.find(([path, content]) => (attempt(() => stage.read(path)) === content) === (content === "BAD"));
  if (wrong) throw new Error(`${wrong[0]}, which is ${wrong[1]}, ${wrong[1] === "BAD" ? "landed" : "did not land"}.`);
  const names = files.map(([path]) => path);
  return { ms: carrying(parent, 1, names).at - nth(parent, 0).at, verifies: readFileSync(log).length };
}

export const queue = scenario({
  contestants: [BELAY, OTHER],
  rounds: 3,
  warmUp: false,
  metrics: {
    time: { label: "8 writers with a `verify` of 3 s: from the call to its result, ms" },
    verifies: { label: "Runs of `verify` for them", target: { atMost: 4 } },
    withBad: { label: "Runs of `verify` for 16 writers, one of them bad", target: { atMost: 12 } },
  },
  prepare: (stage) => stage.commit({ "README.md": "Hello.\n" }),
  async measure(stage) {
    const { ms, verifies } = await land(stage, 8);
    return { time: ms, verifies, withBad: (await land(stage, 16, (serial * 7) % 16)).verifies };
  },
});
