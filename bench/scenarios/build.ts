import { randomInt } from "node:crypto";
import { bash, call, type ModelRequest, type Reply, say } from "../../src/testing/index.ts";
import { isInstalled, registryEnv } from "../../test/support/registry-env.ts";
import { runChild } from "../child.ts";
import { BELAY, COPY } from "../contestants.ts";
import { type BuiltProject, CARGO, GO, VITEST } from "../projects.ts";
import { carrying, nth } from "../requests.ts";
import { type Scenario, scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

/** The time of one edit and one test run, in bare Pi in the checkout and then in a sandboxed child. */
async function timeBoth(stage: Stage, project: BuiltProject): Promise<{ checkout: number; child: number }> {
  const time = async (run: (replies: Reply[]) => Promise<ModelRequest[]>): Promise<number> => {
    const seed = randomInt(1e8, 1e9);
    const edit = call("write", { path: project.seedFile, content: project.seedLine(seed) });
    const requests = await run([edit, bash(project.test)]);
    return carrying(requests, 2, [`seed ${seed}`, project.passed]).at - nth(requests, 0).at;
  };
  const checkout = await time(async (replies) => {
    const requests = stage.model.on("Edit", ...replies, say("Edited."));
    await stage.pi("Edit and test.", { bare: true });
    return requests;
  });
  return { checkout, child: await time(async (replies) => (await runChild(stage, "sandbox", replies)).requests) };
}

/** Whether a child builds as warm as its user does. */
const build = (project: BuiltProject): Scenario =>
  scenario({
    contestants: [BELAY, COPY],
    rounds: 3,
    warmUp: false,
    skip: isInstalled(project.program) ? undefined : `${project.program} is not on the PATH`,
    metrics: {
      checkout: { label: `${project.name}: a one-line edit and the tests in the warm checkout, ms` },
      child: { label: "The same as a child's first calls, ms" },
      times: { label: "The child against the checkout, times", decimals: 2, target: { atMost: 1.25 } },
      fresh: { label: "The same for the project's very first child, measured once", decimals: 2 },
    },
    async prepare(stage) {
      stage.setEnv(registryEnv());
      stage.commit({ ...project.files, [project.seedFile]: project.seedLine(1) });
      stage.sh(`${project.setUp} && ${project.test} && git add --all && git commit --quiet -m Lock`);
      const { checkout, child } = await timeBoth(stage, project);
      return child / checkout;
    },
    async measure(stage, _, fresh) {
      const { checkout, child } = await timeBoth(stage, project);
      return { checkout, child, times: child / checkout, fresh };
    },
  });

export const buildCargo = build(CARGO);
export const buildGo = build(GO);
export const buildVitest = build(VITEST);
