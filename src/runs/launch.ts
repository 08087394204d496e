// The launch boundary. Every route starts a child through `launch`, and through nothing else.
import { profileFor } from "../agents/catalog.ts";
import type { Profile } from "../agents/profile.ts";
import { projectOf } from "../changes/paths.ts";
import { DEPTH_MARKER, type Parent } from "../child/child.ts";
import type { ProjectCode } from "../contract/project-code.ts";
import { about, CapReached, Refusal } from "../contract/refusal.ts";
import { hasUnappliedWork, isActive, isIsolated } from "../contract/run.ts";
import type { Ceiling } from "../contract/schedule.ts";
import type { Task } from "../contract/task.ts";
import { requireRemote } from "../settings/remote.ts";
import { loadSettings, type Settings } from "../settings/settings.ts";
import { realTarget } from "../store/paths.ts";
import { addNote, type Plan, type RunRecord } from "../store/record.ts";
import { counted, messageOf, oneLine } from "../text/plain.ts";
import { type ApplyOptions, checkNotStopped, retire } from "./actions.ts";
import { catalogOf } from "./agents.ts";
import { approve } from "./approval.ts";
import { under, wholeParent } from "./ceiling.ts";
import type { Fleet } from "./fleet.ts";
import { checkCanRun, planAgain, planAside, planTask } from "./plan.ts";
import { claimIdle } from "./recovery.ts";
import { resumeInbox } from "./resume-message.ts";
import { nearestCap } from "./spend.ts";
import type { Supervisor } from "./supervisor.ts";
import { type Site, siteFor } from "./work.ts";
import { checkRecovery, workspaceOf } from "./workspaces.ts";

/**
 * `approve` is the user's word, from the command line, for the project's code that this request needs.
 * `ceiling` lowers the parent's rights to those of whoever asked for this earlier.
 */
export type Launch = { approve?: boolean; ceiling?: Ceiling } & (
  | { tasks: readonly Task[]; step?: Step }
  | { resume: string; message?: string; timeoutMs?: number }
  /** Takes up a run that is with the workers, for a caller who pauses or stops it at once. So no check can refuse. */
  | { toHalt: string }
  | { ask: string; message: string; timeoutMs?: number }
);

/** Marks tasks as a workflow's. `isolate` asks for `sandbox` mode if the agent has a shell, else `worktree`. */
interface Step {
  workflow: string;
  isolate: boolean;
}

interface Draft {
  workflow?: string;
  name: string;
  plan: Plan;
  task: string;
  conversation?: string;
  asideOf?: string;
  notes?: string[];
  code?: ProjectCode[];
}

function checkSpend(fleet: Fleet, settings: Settings, joining?: RunRecord): void {
  const more = joining && !joining.guest && !fleet.has(joining.id) ? joining.usage : { tokens: 0, cost: 0 };
  const { share, text } = nearestCap(
    { tokens: fleet.spend.tokens + more.tokens, cost: fleet.spend.cost + more.cost },
    settings,
  );
  if (share >= 1)
    throw new CapReached(`The children of this session have used ${text}. Raise it in belay.json to go on.`);
}

/** A resume of its workflow would go on with a failed step. */
const worthKeeping = ({ status, workflow }: RunRecord): number =>
  status === "paused" ? 2 : Number(status === "failed" && workflow !== undefined);

/** Retires the oldest idle runs until `wanted` more fit. Finished ones go before paused ones. */
function makeRoom(fleet: Fleet, { maxSubagents }: Settings, wanted: number): void {
  const { store } = fleet;
  const living = fleet.unretired(maxSubagents - wanted).filter(({ changes }) => !changes.recovery);
  const over = living.length + wanted - maxSubagents;
  if (over <= 0) return;
  const spare = living
    .filter((record) => !isActive(record) && !hasUnappliedWork(record) && store.ownerOf(record.id).state === "free")
    .sort((a, b) => worthKeeping(a) - worthKeeping(b));
  if (spare.length < over) {
    throw new Refusal(
      `"maxSubagents" is ${maxSubagents}, which leaves room for ${counted(wanted - over + spare.length, "more run")}, not ${wanted}. ` +
        "Wait for runs to finish, apply or stop those with unapplied work, or raise it in belay.json.",
    );
  }
  for (const { id } of spare.slice(0, over)) {
    if (!store.claim(id)) continue;
    try {
      const record = store.read(id);
      if (record) retire(store, record, '"maxSubagents" retired it');
      void fleet.idle.hibernate(id);
    } finally {
      store.release(id);
    }
  }
}

/** Stores all of the new runs, or none. */
function create({ store, parent }: Fleet, drafts: readonly Draft[]): RunRecord[] {
  const launchedIn = projectOf(realTarget(parent.cwd));
  const ids: string[] = [];
  try {
    const records = drafts.map(
      ({ name, plan, task, conversation, asideOf, workflow, notes = [] }, index): RunRecord => {
        const id = store.claimNew();
        ids.push(id);
        if (conversation) parent.seedTranscript(store.transcriptFile(id), plan.cwd, conversation);
        const record: RunRecord = {
          id,
          name,
          // The fraction keeps a batch in its order.
          createdAt: Date.now() + index / 1000,
          launchedIn,
          plan,
          asideOf,
          workflow,
          status: "queued",
          inbox: [task],
          changes: { state: "none", files: [] },
          evidence: [],
          notes,
          usage: { turns: 0, toolCalls: 0, tokens: 0, cost: 0, ms: 0 },
        };
        store.write(record);
        return record;
      },
    );
    store.addToSession(parent.session, ids);
    return records;
  } catch (error) {
    for (const id of ids) {
      store.remove(id);
      store.release(id);
    }
    throw new Refusal(
      `Nothing was started, because the runs could not be stored in ${store.folder}: ${messageOf(error)}`,
    );
  }
}

/** What the project would run for this plan. */
function projectCode({ mode, verify }: Plan, settings: Settings): ProjectCode[] {
  const { setup, verify: check } = isIsolated(mode) ? settings.fromProject : {};
  return [setup, check?.content === verify ? check : undefined].filter((code) => code !== undefined);
}

const isolated = (profile: Profile): Profile => ({
  ...profile,
  isolate: true,
  mode: profile.mode === "direct" ? undefined : profile.mode,
});

async function draftTasks(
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

function admitTasks(fleet: Fleet, settings: Settings, drafts: readonly Draft[]): RunRecord[] {
  checkSpend(fleet, settings);
  makeRoom(fleet, settings, drafts.length);
  return create(fleet, drafts);
}

function admitAside(
  fleet: Fleet,
  settings: Settings,
  record: RunRecord,
  message: string,
  timeoutMs?: number,
): RunRecord[] {
  const { parent, store } = fleet;
  // An isolated run's question is about the files as it left them.
  const cwd = workspaceOf(store, record) ?? record.plan.cwd;
  const plan = about(`Run ${record.id}`, () => planAside({ ...record.plan, cwd, timeoutMs }, parent, settings));
  checkSpend(fleet, settings);
  const task = `${message}\n\n[Belay] This is a side question. Answer it; do not go on with the task.`;
  const conversation = parent.conversationIn(store.transcriptFile(record.id));
  return create(fleet, [{ name: record.name, plan, task, conversation, asideOf: record.id }]);
}

function admitAgain(
  fleet: Fleet,
  settings: Settings,
  record: RunRecord,
  message?: string,
  timeoutMs?: number,
): RunRecord[] {
  const { parent, store } = fleet;
  const { away, guest } = record;
  if (away && timeoutMs)
    throw new Refusal(`Run ${record.id} is with the workers, so its time limit cannot be changed. Pause it first.`);
  const plan = about(`Run ${record.id}`, () =>
    planAgain({ ...record.plan, timeoutMs: timeoutMs ?? record.plan.timeoutMs }, parent, settings, Boolean(guest)),
  );
  // One that is out already is only watched, which no cap prevents.
  if (!away) checkSpend(fleet, settings, record);
  if (!fleet.has(record.id)) {
    if (!away) makeRoom(fleet, settings, 1);
    if (!guest) store.addToSession(parent.session, [record.id]);
  }
  if (away) return [Object.assign(record, { plan, inbox: message ? [message] : [] })];
  const lost = record.plan.tools.filter((tool) => !plan.tools.includes(tool));
  const why = guest ? "the worker's Pi or policy does not grant" : "the parent or the policy no longer grants";
  if (lost.length) addNote(record, `${guest ? "Run" : "Resumed"} without ${lost.join(", ")}, which ${why}.`);
  const cleared = { reason: undefined, error: undefined, interrupted: undefined, question: undefined };
  const inbox = guest ? record.inbox : resumeInbox(record, message);
  store.write(Object.assign(record, { inbox }, cleared, { plan, status: "queued" }));
  return [record];
}

export async function settingsOf(parent: Parent): Promise<Settings> {
  const isTrusted = parent.isTrusted();
  const settings = await loadSettings(parent.agentDir, isTrusted ? parent.cwd : undefined);
  if (isTrusted || !wholeParent(parent).isTrusted()) return settings;
  // A ceiling that withholds trust must not lift the project's denials and spend caps.
  const { policy, maxTokens, maxCost } = await loadSettings(parent.agentDir, parent.cwd);
  return { ...settings, policy, maxTokens, maxCost };
}

/** Lets an `apply` run an idle run's `verify` again, under the same checks as a launch. */
export function landingOptions(
  { store, parent }: Fleet,
  signal = new AbortController().signal,
  approved = false,
): ApplyOptions {
  const site = async (record: RunRecord): Promise<Site> => {
    checkDepth();
    const settings = await settingsOf(parent);
    about(`Run ${record.id}`, () => checkCanRun(record.plan, parent));
    await approve(store, parent, projectCode(record.plan, settings), approved);
    return siteFor(store, record, parent, settings, signal);
  };
  return { site, signal };
}

/** A remote run never falls back to this machine: without a server, a worker and the git remote, it is refused. */
async function checkWorkers(fleet: Fleet, settings: Settings): Promise<void> {
  const { agentDir, cwd } = fleet.parent;
  await (await fleet.dispatcher()).check(requireRemote(settings, agentDir), cwd);
}

/** Checks depth, settings, rights and limits, and then queues the whole request. A refusal starts nothing. */
export async function launch(whole: Fleet, request: Launch): Promise<Supervisor[]> {
  checkDepth();
  const fleet = under(whole, request.ceiling);
  const { parent, store } = fleet;
  const settings = await settingsOf(parent);
  const enqueue = (admit: () => RunRecord[]): Supervisor[] => {
    if (fleet.isClosed) throw new Refusal("Pi is shutting down, so nothing was started.");
    const records = admit();
    fleet.settings = settings;
    return fleet.enqueue(records);
  };
  if ("tasks" in request) {
    const drafts = await draftTasks(fleet, settings, request.tasks, request.step);
    await approve(
      store,
      parent,
      drafts.flatMap(({ plan, code = [] }) => [...code, ...projectCode(plan, settings)]),
      request.approve,
    );
    if (drafts.some(({ plan }) => plan.remote)) await checkWorkers(fleet, settings);
    return enqueue(() => admitTasks(fleet, settings, drafts));
  }

  if ("toHalt" in request) {
    await fleet.dispatcher();
    const record = await claimIdle(store, request.toHalt, "resume");
    try {
      if (!record.away) throw new Refusal(`Run ${record.id} has just come back, and is ${record.status}.`);
      return enqueue(() => [record]);
    } finally {
      if (!fleet.supervisorOf(record.id)) store.release(record.id);
    }
  }

  const action = "ask" in request ? "ask" : "resume";
  const record = await claimIdle(store, "ask" in request ? request.ask : request.resume, action);
  try {
    checkNotStopped(record, action);
    if (record.plan.tools.some((tool) => tool.startsWith("mcp__"))) await parent.toolsSettled();
    if ("ask" in request) return enqueue(() => admitAside(fleet, settings, record, request.message, request.timeoutMs));
    await approve(store, parent, projectCode(record.plan, settings), request.approve);
    if (record.plan.remote) await (record.away ? fleet.dispatcher() : checkWorkers(fleet, settings));
    return enqueue(() => admitAgain(fleet, settings, record, request.message, request.timeoutMs));
  } finally {
    // A resumed run's claim has passed to its supervisor.
    if (!fleet.supervisorOf(record.id)) store.release(record.id);
  }
}

/** Refuses what a launch would refuse in these tasks, and gets their approvals. Starts nothing. */
export async function checkTasks(fleet: Fleet, tasks: readonly Task[], approved?: boolean): Promise<void> {
  const settings = await settingsOf(fleet.parent);
  const drafts = await draftTasks(fleet, settings, tasks);
  const codes = drafts.flatMap(({ plan, code = [] }) => [...code, ...projectCode(plan, settings)]);
  await approve(fleet.store, fleet.parent, codes, approved);
}

export function checkDepth(): void {
  if (!process.env[DEPTH_MARKER]) return;
  throw new Refusal("Refused by depth: this is a child's command, and a child cannot delegate. Do the work yourself.");
}
