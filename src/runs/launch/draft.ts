// The first half of a launch: tasks become plans. Nothing is stored or started here.
import { profileFor } from "../../agents/catalog.ts";
import type { Profile } from "../../agents/profile.ts";
import { requireRemote } from "../../config/remote.ts";
import type { Settings } from "../../config/settings.ts";
import type { ProjectCode } from "../../contract/project-code.ts";
import { about } from "../../contract/refusal.ts";
import { isIsolated } from "../../contract/run.ts";
import type { Task } from "../../contract/task.ts";
import type { Plan } from "../../store/record.ts";
import { oneLine } from "../../text/plain.ts";
import type { Fleet } from "../fleet.ts";
import { checkRecovery } from "../workspaces.ts";
import { catalogOf } from "./agents.ts";
import { planTask } from "./plan.ts";

/** Marks tasks as a workflow's. `isolate` asks for `sandbox` mode if the agent has a shell, else `worktree`. */
export interface Step {
  workflow: string;
  isolate: boolean;
}

export interface Draft {
  workflow?: string;
  name: string;
  plan: Plan;
  task: string;
  conversation?: string;
  asideOf?: string;
  notes?: string[];
  code?: ProjectCode[];
}

/** What the project would run for this plan. */
export function projectCode({ mode, verify }: Plan, settings: Settings): ProjectCode[] {
  const { setup, verify: check } = isIsolated(mode) ? settings.fromProject : {};
  return [setup, check?.content === verify ? check : undefined].filter((code) => code !== undefined);
}

const isolated = (profile: Profile): Profile => ({
  ...profile,
  isolate: true,
  mode: profile.mode === "direct" ? undefined : profile.mode,
});

export async function draftTasks(
  { parent, store }: Fleet,
  settings: Settings,
  tasks: readonly Task[],
  step?: Step,
): Promise<Draft[]> {
  const agents = tasks.some(({ agent, mode }) => agent || !mode) ? (await catalogOf(parent, settings)).agents : [];
  const profiled = tasks.map((task, index) => ({
    task,
    profile: about(`Task ${index + 1}`, () => profileFor(task, agents, settings.guards.trellis)),
  }));
  const named = profiled.flatMap(({ task, profile }) => [
    ...(task.tools ?? []),
    ...((task.inheritTools ?? profile.inheritTools) ? settings.policy.tools.allow.map(({ entry }) => entry) : []),
    ...(profile.tools ?? []),
    ...(profile.addTools ?? []),
  ]);
  if (named.some((entry) => /mcp__|\*/i.test(entry))) await parent.toolsSettled();
  let conversation: string | undefined;
  const drafts = profiled.map(({ task, profile }, index): Draft => {
    const { plan, notes, code } = about(`Task ${index + 1}`, () =>
      planTask(task, step?.isolate ? isolated(profile) : profile, parent, settings),
    );
    const forks = task.fork || plan.mode === "fork";
    if (forks) conversation ??= parent.conversation();
    const name = oneLine(task.name ?? task.task, task.name ? 80 : 40);
    return {
      name,
      plan,
      notes,
      code,
      workflow: step?.workflow,
      task: task.task,
      conversation: forks ? conversation : undefined,
    };
  });
  if (drafts.some(({ plan }) => plan.remote)) requireRemote(settings, parent.agentDir);
  const projects = drafts.flatMap(({ plan }) => (isIsolated(plan.mode) ? plan.project : []));
  for (const project of new Set(projects)) checkRecovery(store, project, settings);
  return drafts;
}

/** All that needs the user's approval before these can start. */
export const codeIn = (drafts: readonly Draft[], settings: Settings): ProjectCode[] =>
  drafts.flatMap(({ plan, code = [] }) => [...code, ...projectCode(plan, settings)]);
