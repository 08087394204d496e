import { realTarget } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { about, CapReached, Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import { projectOf } from "../../git/paths.ts";
import { GIT_TOOL } from "../../rules/rights/capability.ts";
import { addNote, type RunRecord, setWarning } from "../../store/record.ts";
import { counted, messageOf } from "../../text/plain.ts";
import { retire } from "../actions.ts";
import type { Fleet } from "../fleet.ts";
import { nearestCap } from "../spend.ts";
import { workspaceOf } from "../workspaces.ts";
import type { Draft } from "./draft.ts";
import { planAgain, planAside } from "./plan.ts";
import { resumeInbox, startsAfresh } from "./resume-message.ts";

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
    const claimed = drafts.map((draft) => {
      const id = store.claimNew();
      ids.push(id);
      return { ...draft, id };
    });
    // First, so that no crash leaves a run whose result no session is owed.
    store.addToSession(parent.session, ids);
    return claimed.map(({ id, name, plan, task, conversation, asideOf, workflow, notes = [] }, index) => {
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
    });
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

export function admitTasks(fleet: Fleet, settings: Settings, drafts: readonly Draft[]): RunRecord[] {
  checkSpend(fleet, settings);
  makeRoom(fleet, settings, drafts.length);
  return create(fleet, drafts);
}

export function admitAside(
  fleet: Fleet,
  settings: Settings,
  record: RunRecord,
  message: string,
  timeoutMs?: number,
): RunRecord[] {
  const { parent, store } = fleet;
  // An isolated run's question is about the files as it left them.
  const workspace = workspaceOf(store, record);
  const cwd = workspace ?? record.plan.cwd;
  // A scout's git trusts the repository around it, and a workspace's is the child's to write.
  const tools = record.plan.tools.filter((tool) => !workspace || tool !== GIT_TOOL);
  const plan = about(`Run ${record.id}`, () => planAside({ ...record.plan, cwd, tools, timeoutMs }, parent, settings));
  checkSpend(fleet, settings);
  const task = `${message}\n\n[Belay] This is a side question. Answer it; do not go on with the task.`;
  const conversation = parent.conversationIn(store.transcriptFile(record.id));
  return create(fleet, [{ name: record.name, plan, task, conversation, asideOf: record.id }]);
}

export function admitAgain(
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
  const inbox = guest ? record.inbox : resumeInbox(record, message, plan.mode);
  if (startsAfresh(record, plan.mode)) {
    record.changes = { state: "none", files: [] };
    setWarning(record, "not-landed", undefined);
  }
  store.write(Object.assign(record, { inbox }, cleared, { plan, status: "queued" }));
  return [record];
}
