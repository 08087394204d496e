import { randomUUID } from "node:crypto";
import { bash, call, type Reply, say } from "../../src/testing/index.ts";
import { BELAY, OTHER } from "../contestants.ts";
import { generate, pathOf, timeStatus } from "../repository.ts";
import { carrying, nth } from "../requests.ts";
import { scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";
import { median } from "../statistics.ts";

const FILES = 20_000;
const CALLS = 6;
const PATHS = Array.from({ length: CALLS }, (_, index) => pathOf(Math.floor((index * FILES) / CALLS)));

type Change = (path: string, line: string) => Reply;
const byWrite: Change = (path, line) => call("write", { path, content: `${line}\n` });
const byShell: Change = (path, line) => bash(`echo ${line} > ${path}`);

/** The median time from one request to the next, over calls that each change a file. With no mode, in bare Pi. */
async function timeCalls(stage: Stage, change: Change, delayMs: number, mode?: string): Promise<number> {
  const line = randomUUID();
  const replies = PATHS.map((path) => ({ ...change(path, line), delayMs }));
  const requests = stage.model.on("Change", ...replies, say("Changed."));
  if (mode) {
    const tasks = [{ task: "Change some files.", mode }];
    const parent = stage.model.on("Delegate", call("belay_delegate", { tasks }), say("Done."));
    await stage.pi("Delegate to a writer.");
    carrying(parent, 1, ["Changed."]);
  } else await stage.pi("Change some files.", { bare: true });
  const missing = PATHS.find((path) => stage.read(path) !== `${line}\n`);
  if (missing) throw new Error(`The change to ${missing} is not in the checkout.`);
  const times = PATHS.map((_, index) => nth(requests, index + 1).at - nth(requests, index).at);
  // The first call also waits for the workspace, or for code to load.
  return median(times.slice(1));
}

/** What Belay's checkpoints add to a tool call. Git and bare Pi are measured in the same repository and round. */
export const shell = scenario({
  contestants: [BELAY, OTHER],
  rounds: 5,
  metrics: {
    status: { label: "`git status` on 20,000 files, ms" },
    instant: {
      label: "A direct writer's `bash` call less bare Pi's, in `git status` runs: instant model",
      decimals: 2,
      target: { atMost: 1.3 },
    },
    slow: { label: "The same at 300 ms a reply", decimals: 2, target: { atMost: 1.3 } },
    directWrite: { label: "The same for a direct writer's `write`, instant model", decimals: 2 },
    write: { label: "The same for an isolated writer's `write`, instant model", decimals: 2, target: { atMost: 1 } },
  },
  prepare: (stage) => generate(stage, FILES),
  async measure(stage) {
    const status = timeStatus(stage);
    const added = async (change: Change, delayMs: number, mode: string): Promise<number> =>
      ((await timeCalls(stage, change, delayMs, mode)) - (await timeCalls(stage, change, delayMs))) / status;
    return {
      status,
      instant: await added(byShell, 0, "direct"),
      slow: await added(byShell, 300, "direct"),
      directWrite: await added(byWrite, 0, "direct"),
      write: await added(byWrite, 0, "worktree"),
    };
  },
});
