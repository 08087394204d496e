// Which model a run asks, and which may take over from it.
import { join } from "node:path";
import type { Profile } from "../../agents/profile.ts";
import { about, Refusal } from "../../contract/refusal.ts";
import type { Thinking } from "../../contract/run.ts";
import type { Task } from "../../contract/task.ts";
import type { ParentServices } from "../../drivers/child.ts";
import { driverOf } from "../../drivers/choose.ts";
import { chooseModel, type ModelCatalog } from "../../rules/rights/model.ts";
import type { Plan } from "../../store/record.ts";
import { messageOf, quoted, succeeds } from "../../text/plain.ts";
import type { Launcher } from "./launcher.ts";

type Choice = { model: string; thinking?: Thinking };

/** A child with its own credentials may name a model that has none here. */
function modelsFor(parent: ParentServices, name: string | undefined, where: Pick<Plan, "remote">): ModelCatalog {
  const catalog = parent.models();
  const needsNone = name && driverOf(where).hasOwnSetup && !succeeds(() => chooseModel(name, catalog));
  return needsNone ? { ...catalog, hasCredentials: () => true } : catalog;
}

export const modelNamed = (name: string | undefined, { parent }: Launcher, where: Pick<Plan, "remote">): Choice =>
  chooseModel(name, modelsFor(parent, name, where));

/** The task's, else the setting `agents`', else the agent's own, else the setting `model`, else the parent's. */
export function modelFor(task: Partial<Task>, profile: Profile, launcher: Launcher, notes: string[]): Choice {
  const { agents, model: usual } = launcher.settings;
  const fromSetting = (name: string | undefined, setting: string): Choice =>
    name
      ? about(`In the setting ${setting}`, () => modelNamed(name, launcher, task))
      : modelNamed(name, launcher, task);
  const own = agents.get(profile.name.toLowerCase())?.model;
  if (task.model) return modelNamed(task.model, launcher, task);
  if (own) return fromSetting(own, `"agents" for ${quoted(profile.name)}`);
  if (!profile.model) return fromSetting(usual, '"model"');
  try {
    return chooseModel(profile.model, launcher.parent.models());
  } catch (error) {
    // An agent file is written for many set-ups, so an alias in it may well match nothing here.
    if (profile.model.includes("/")) throw new Refusal(`In ${profile.file}, ${messageOf(error)}`);
    const other = usual ? 'that of the setting "model"' : "the parent's";
    notes.push(
      `Its agent asks for the model ${quoted(profile.model)}, which matches none here, so it ran on ${other}.`,
    );
    return fromSetting(usual, '"model"');
  }
}

/** Refuses a fallback of the settings that could not take over, which the user would otherwise learn in the night. */
export function checkFallbacks(
  plan: Pick<Plan, "remote" | "fallbackModels">,
  launcher: Launcher,
  notes: string[],
): void {
  const where = `In "fallbackModels" of ${join(launcher.parent.agentDir, "belay.json")}`;
  for (const name of plan.fallbackModels ? [] : launcher.settings.fallbackModels)
    about(where, () => modelNamed(name, launcher, plan));
  for (const name of plan.fallbackModels ?? [])
    if (!succeeds(() => modelNamed(name, launcher, plan)))
      notes.push(`Its agent's fallback ${quoted(name)} matches no model here, so it cannot take over.`);
}
