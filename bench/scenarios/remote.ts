import { call, say } from "../../src/testing/index.ts";
import { hasTemporal } from "../../test/support/temporal-server.ts";
import { BELAY } from "../contestants.ts";
import { Pool } from "../pool.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const SLOW_MS = 4000;
const VERIFY = "sleep 3";
/** A worker takes 4 at once, so every pool gets two waves of work. */
const RUNS_PER_WORKER = 8;
let serial = 0;

/** Writers of one `write` and an answer, from the call to the parent's next request. */
async function timeWriters(
  stage: Stage,
  count: number,
  remote: boolean,
  delayMs = 0,
  verify?: string,
): Promise<number> {
  const names = Array.from({ length: count }, () => `remote-${++serial}.txt`);
  for (const path of names)
    stage.model.on(`Write ${path}`, call("write", { path, content: path }, { delayMs }), say(path, { delayMs }));
  const tasks = names.map((path) => ({ task: `Write ${path}`, mode: "worktree", remote, verify }));
  const parent = stage.model.on("Delegate", call("belay_delegate", { tasks }), say("Done."));
  await stage.pi("Delegate to writers.");
  if (names.some((path) => stage.read(path) !== path)) throw new Error("A write did not land.");
  return carrying(parent, 1, names).at - nth(parent, 0).at;
}

export const remote = scenario({
  contestants: [BELAY],
  rounds: 2,
  warmUp: false,
  skip: hasTemporal ? undefined : '"temporal" is not on the PATH',
  metrics: {
    local: { label: "One local writer with an instant model, ms" },
    remote: { label: "The same on a worker, ms" },
    one: { label: "Remote writers a minute with a slow model: one worker" },
    two: { label: "Two workers" },
    four: { label: "Four workers" },
    oneVerified: { label: "The same with a `verify` of 3 s: one worker" },
    twoVerified: { label: "Two workers, verified" },
    fourVerified: { label: "Four workers, verified" },
  },
  async prepare(stage) {
    stage.commit({ "README.md": "Hello.\n" });
    await timeWriters(stage, 1, false);
    return Pool.start(stage);
  },
  finish: (pool) => pool.close(),
  async measure(stage, _belay, pool) {
    const perMinute = async (workers: number, verify?: string): Promise<number> => {
      await pool.resize(workers);
      const runs = workers * RUNS_PER_WORKER;
      return (runs * 60_000) / (await timeWriters(stage, runs, true, SLOW_MS, verify));
    };
    const [four, fourVerified] = [await perMinute(4), await perMinute(4, VERIFY)];
    const [two, twoVerified] = [await perMinute(2), await perMinute(2, VERIFY)];
    const [one, oneVerified] = [await perMinute(1), await perMinute(1, VERIFY)];
    const single = { local: await timeWriters(stage, 1, false), remote: await timeWriters(stage, 1, true) };
    return { ...single, one, two, four, oneVerified, twoVerified, fourVerified };
  },
});
