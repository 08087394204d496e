import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { profileFor } from "../agents/catalog.ts";
import type { Profile } from "../agents/profile.ts";
import { projectOf, realTarget } from "../changes/paths.ts";
import type { Parent } from "../child/child.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Task } from "../contract/task.ts";
import { ASK_TOOL, observes } from "../rights/capability.ts";
import { checkParentCanWrite, grant, withinCeiling } from "../rights/grant.ts";
import { chooseModel } from "../rights/model.ts";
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

export function planTask(task: Task, profiles: readonly Profile[], parent: Parent): Plan {
  const profile = profileFor(task, profiles);
  const { mode, tools } = grant(task, profile, parent.tools());
  if (mode === "fork" && task.fork === false)
    throw new Refusal('"fork" is false, but "mode" is "fork". Use mode "scout", or leave "fork" out.');
  if ((mode === "fork" || task.fork) && !parent.canAnswer)
    throw new Refusal('There is no conversation to fork here. Use mode "scout".');
  const { model, thinking } = chooseModel(task.model, parent.models());
  const folder = resolve(parent.cwd, (task.cwd ?? "").replace(/^~(?=$|[\\/])/, homedir));
  const cwd = checkFolder(folder, 'Name one that exists, or leave "cwd" out.');
  return {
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
  checkFolder(plan.cwd, "Put it back to go on with this run.");
  const { model } = chooseModel(plan.model, parent.models());
  if (model !== plan.model) throw new Refusal(`Its model ${plan.model} is not available. Set that provider up again.`);
  return { ...plan, tools: plan.tools.filter((tool) => withinCeiling(tool, ceiling)) };
}

/** A side question gets the run's observing tools only. */
export function planAside(plan: Plan, parent: Parent): Plan {
  const tools = plan.tools.filter((tool) => observes(tool) && tool !== ASK_TOOL);
  return planAgain({ ...plan, mode: "scout", tools }, parent);
}
