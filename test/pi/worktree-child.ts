import { relative, resolve } from "node:path";
import { expect } from "vitest";
import { call, type Reply, say } from "../../src/testing/index.ts";
import { delegate, type World } from "../support/world.ts";

const FOLDER = /<cwd>\n(.+)\n/;
export const write = (path) => call("write", { path, content: "new\n" });

/** A worktree child makes these calls in one turn. Returns what each answered. */
export async function attempt(world: World, replies: Reply[], task = {}) {
  const child = world.script({ calls: replies.flatMap(({ calls }) => calls) }, say("Tried."));
  const args = ["--tools", "read,grep,find,ls,edit,write,bash,multi_file_edit,belay_delegate"];
  const pi = await world.pi([delegate({ task: child.task, mode: "worktree", ...task })], { args });
  const { run, text } = pi.results[0];
  expect(run?.status, text).toBe("completed");
  const { messages, system, tools } = child.requests[1];
  const answers = messages.slice(-replies.length).map(({ text }) => text);
  return {
    run,
    answers,
    system,
    tools,
    root: resolve(FOLDER.exec(system)?.[1] ?? ".", relative(task.cwd ?? ".", ".")),
  };
}
