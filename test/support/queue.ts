import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "./child-run.ts";
import { holdPoint } from "./commands.ts";
import { after, storedRuns } from "./held.ts";
import { delegate, type World } from "./world.ts";

/**
 * Lines up a writer for each of `files`, in that order, behind a first writer whose `verify` waits for the test.
 * `check` is the rest of that command.
 */
export async function queueOf(world: World, files: string[], check: string, start = (steps) => world.startPi(steps)) {
  const [hold, log] = [holdPoint(world.folder("queue")), world.folder("queue")];
  const verify = `echo $(ls | grep -v README) >> ${log.path("trees")}; ${hold.command}; ${check}`;
  const inLine = (count: number) =>
    expect.poll(() => storedRuns(world).filter((run) => run.waitsToLand).length).toBe(count);
  const writers = files.map((file, nth) => {
    const answer = after(() => hold.reached().then(() => inLine(nth)), say("Wrote."));
    return { task: world.script(write(file, `${nth}\n`), answer).task, name: `writer-${nth}` };
  });
  const tasks = [{ task: world.script(write("first"), say("Wrote.")).task }, ...writers];
  const pi = start([delegate(...tasks.map((task) => ({ ...task, mode: "worktree", verify })))]);
  await inLine(files.length);
  return {
    pi,
    /** Resolves with the runs of `files`. */
    async release() {
      hold.release();
      await pi.exited;
      return pi.results[0]?.runs.slice(1);
    },
    /** The files that each run of `verify` saw. */
    trees: () => log.read("trees").trim().split("\n"),
  };
}
