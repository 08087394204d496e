// The first half of a launch: tasks become plans. Nothing is stored or started here.

import { profileFor, withAgentsContext } from "../../agents/catalog.ts";
import type { Profile } from "../../agents/profile.ts";
import { about } from "../../contract/refusal.ts";
import { isIsolated } from "../../contract/run.ts";
import type { Task } from "../../contract/task.ts";
import { driverOf } from "../../drivers/choose.ts";
import { canWrite } from "../../rules/rights/capability.ts";
import type { Plan, RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { oneLine } from "../../text/plain.ts";
import { poolOf } from "../../work/isolated/pool.ts";
import type { Reference } from "../after/resolve.ts";
import { catalogOf, type Launcher, launcherForTools } from "./launcher.ts";
import { type Planned, planTask } from "./plan.ts";

/** Marks tasks as a workflow's. `isolate` asks for `sandbox` mode if the agent has a shell, else `worktree`. */
export interface AsStep {
  workflow: string;
  isolate: boolean;
  /** For a task that turns out to be a writer, and names none. */
  verify?: string;
}

export interface Draft extends Partial<Planned> {
  workflow?: string;
  name: string;
  plan: Plan;
  task: string;
  conversation?: string;
  asideOf?: string;
  after?: readonly Reference[];
  /** For a side question: the commit with the files that it is about. */
  checkpoint?: string;
  /** For a retry: what its record takes over, and how its files are stored once it has an id. */
  retry?: { facts: Pick<RunRecord, "task" | "retryOf" | "origin" | "startedOn">; seed(id: string): void };
}

const isolated = (profile: Profile): Profile => ({
  ...profile,
  isolate: true,
  mode: profile.mode === "direct" ? undefined : profile.mode,
});

export async function draftTasks(
  store: Store,
  launcher: Launcher,
  tasks: readonly Task[],
  step?: AsStep,
): Promise<Draft[]> {
  const { parent, settings } = launcher;
  const { agents = [], untrusted } = tasks.some(({ agent, mode }) => agent || !mode) ? await catalogOf(launcher) : {};
  const profiled = tasks.map((task, index) => {
    const profile = about(`Task ${index + 1}`, () => profileFor(task, agents, settings.guards.trellis, untrusted));
    return withAgentsContext(task, profile, launcher.canAnswer);
  });
  const named = profiled.flatMap(({ task, profile }) => [
    ...(task.tools ?? []),
    ...((task.inheritTools ?? profile.inheritTools) ? settings.policy.tools.allow.map(({ entry }) => entry) : []),
    ...(profile.tools ?? []),
    ...(profile.addTools ?? []),
  ]);
  if (named.some((entry) => /mcp__|\*/i.test(entry))) await parent.toolsSettled();
  const drafts = profiled.map(({ task, profile }, index): Draft => {
    const narrowed = launcherForTools(
      launcher,
      [task.tools, profile.tools, profile.addTools].flatMap((list) => list ?? []),
    );
    const planWith = (verify?: string): Planned =>
      about(`Task ${index + 1}`, () =>
        planTask({ ...task, verify }, step?.isolate ? isolated(profile) : profile, narrowed),
      );
    const asGiven = planWith(task.verify);
    const planned = step?.verify && !task.verify && canWrite(asGiven.plan) ? planWith(step.verify) : asGiven;
    const forks = task.fork || planned.plan.mode === "fork";
    const name = oneLine(task.name ?? task.task, task.name ? 80 : 40);
    const conversation = forks ? parent.conversation(planned.plan) : undefined;
    return { ...planned, name, workflow: step?.workflow, task: task.task, conversation };
  });
  for (const { plan } of drafts) driverOf(plan).checkSettings?.(settings, parent.agentDir);
  const projects = drafts.flatMap(({ plan }) => (isIsolated(plan.mode) ? plan.project : []));
  for (const project of new Set(projects)) poolOf(store, project).checkNotStuck(settings.maxWorktrees);
  return drafts;
}
