import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { profileFor } from "../agents/catalog.ts";
import type { Profile } from "../agents/profile.ts";
import { projectOf } from "../changes/paths.ts";
import type { Parent } from "../child/child.ts";
import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import type { Task } from "../contract/task.ts";
import { ASK_TOOL, isWriter, observes } from "../rights/capability.ts";
import { checkParentCanWrite, grant, withinCeiling } from "../rights/grant.ts";
import { chooseModel } from "../rights/model.ts";
import type { Settings } from "../settings/settings.ts";
import { realTarget } from "../store/paths.ts";
import type { Plan } from "../store/record.ts";
import { quoted } from "../text/plain.ts";

function checkFolder(folder: string, way: string): string {
  try {
    if (statSync(folder).isDirectory()) return realTarget(folder);
  } catch {
    // Refused below.
  }
  throw new Refusal(`"cwd" ${quoted(folder)} is not a folder. ${way}`);
}

export function checkCanRun({ mode, verify }: Pick<Plan, "mode" | "verify">, parent: Parent): void {
  if (verify && !parent.tools().callable.includes("bash")) {
    throw new Refusal(
      '"verify" is a shell command, and the parent has no "bash". Leave it out, or start Pi with that tool.',
    );
  }
  if (mode === "sandbox") parent.checkSandbox();
}

export function planTask(task: Task, profiles: readonly Profile[], parent: Parent, settings: Settings): Plan {
  const profile = profileFor(task, profiles);
  const { mode, tools } = grant(task, profile, parent.tools());
  if (mode === "fork" && task.fork === false)
    throw new Refusal('"fork" is false, but "mode" is "fork". Use mode "scout", or leave "fork" out.');
  if ((mode === "fork" || task.fork) && !parent.canAnswer)
    throw new Refusal('There is no conversation to fork here. Use mode "scout".');
  const { model, thinking } = chooseModel(task.model, parent.models());
  const folder = resolve(parent.cwd, (task.cwd ?? "").replace(/^~(?=$|[\\/])/, homedir));
  const cwd = checkFolder(folder, 'Name one that exists, or leave "cwd" out.');
  if (task.apply === false && !isIsolated(mode) && isWriter(tools)) {
    throw new Refusal(
      `"apply" is false, but a child in mode "${mode}" changes the checkout as it goes. Use mode "worktree" or "sandbox".`,
    );
  }
  const verify = task.verify ?? (isIsolated(mode) ? settings.verify : undefined);
  checkCanRun({ mode, verify }, parent);
  return {
    verify,
    apply: task.apply,
    agent: profile.name,
    mode,
    tools,
    model,
    thinking: task.thinking ?? thinking ?? parent.thinking(),
    prompt: profile.prompt,
    project: projectOf(cwd, realTarget(parent.cwd)),
    cwd,
    timeoutMs: task.timeoutMs,
    maxTurns: task.maxTurns,
  };
}

/** An earlier plan, held to the rights of the parent that takes it up now. */
export function planAgain(plan: Plan, parent: Parent): Plan {
  const ceiling = parent.tools();
  checkParentCanWrite(plan.mode, ceiling);
  checkCanRun(plan, parent);
  checkFolder(plan.cwd, "Put it back to go on with this run.");
  const { model } = chooseModel(plan.model, parent.models());
  if (model !== plan.model) throw new Refusal(`Its model ${plan.model} is not available. Set that provider up again.`);
  return { ...plan, tools: plan.tools.filter((tool) => withinCeiling(tool, ceiling)) };
}

/** A side question gets the run's observing tools only. */
export function planAside(plan: Plan, parent: Parent): Plan {
  const tools = plan.tools.filter((tool) => observes(tool) && tool !== ASK_TOOL);
  return planAgain({ ...plan, mode: "scout", tools, verify: undefined }, parent);
}
