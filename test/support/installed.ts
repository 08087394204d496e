import { dirname, join } from "node:path";
import { expect } from "vitest";
import { type Step, say } from "../../src/testing/index.ts";
import { type Options, PACKAGE, PI, type World } from "./world.ts";

export const piExample = (name: string) => join(dirname(PI), "..", "..", "examples", "extensions", name);

/** Runs a Pi that has Belay as its last installed package. With `-e`, Belay's hooks would come before all others. */
export async function installedPi(world: World, steps: Step[], packages: string[] = [], options: Options = {}) {
  world.model.install(world.agent.root, { packages: [...packages, PACKAGE] });
  const { task, requests } = world.script(...steps, say("Done."));
  const pi = world.spawn(process.execPath, [PI, ...(options.args ?? []), "--mode", "json", "-p", task], options);
  expect(await pi.exited, pi.stderr).toMatchObject({ code: 0 });
  return Object.assign(pi, { requests });
}
