import { call, type Step, say } from "../../src/testing/index.ts";
import { BELAY, delegate, type World } from "./world.ts";

export const write = (path: string, content = "child\n") => call("write", { path, content });
export const LANDED = { status: "completed", changes: { state: "applied" } };
export const REFUSED = { status: "failed", reason: "verify", changes: { state: "held" } };

/** Delegates to a child that takes these steps. Returns its run, its report and what each call answered. */
export async function delegateSteps(world: World, steps: Step[], task: object, options = {}) {
  const script = world.script(...steps, say("Done."));
  const { run, text } = (await world.pi([delegate({ task: script.task, ...task })], options)).results[0];
  const answers = script.requests.slice(1, steps.length + 1).map(({ messages }) => messages.at(-1).text.trim());
  return { run, text, answers };
}

/** `belay run` with a child that takes these steps, started by the program in `prefix` if there is one. */
export async function runChild(
  world: World,
  steps: Step[],
  flags: Record<string, string>,
  { prefix = [], ...options } = {},
) {
  const script = world.script(...steps, say("Done."));
  const words = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, value]);
  const args = ["run", script.task, "--json", ...words];
  const started = prefix.length
    ? world.spawn(prefix[0], [...prefix.slice(1), process.execPath, BELAY, ...args], options)
    : world.startBelay(args, options);
  await started.exited;
  const answers = script.requests.slice(1, steps.length + 1).map(({ messages }) => messages.at(-1).text.trim());
  return { run: JSON.parse(started.stdout), answers };
}
