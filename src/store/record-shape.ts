import { among, anything, boolean, fields, listOf, number, optional, type Shape, text, texts } from "../base/shape.ts";
import type { Kind } from "../base/stored.ts";
import { type ChangeState, type Evidence, MODES, type Status, type Usage, type Warning } from "../contract/run.ts";
import { isObject } from "../contract/values.ts";
import type { Changes, Commits } from "../rules/lifecycle/changes.ts";
import { type Scope, type Scopes, VERDICTS } from "../rules/rights/scope.ts";
import type { Files, Hosted, Origin, Plan, RemoteState, RunRecord } from "./record.ts";

/** In the first release, a provider that gives no figure makes the sum NaN, which JSON stores as null. */
const sum: Shape = (value) => value === null || number(value);

export const isUsage = fields<Usage>({
  turns: number,
  toolCalls: number,
  tokens: sum,
  cachedTokens: optional(number),
  cost: sum,
  ms: number,
});

const patterns = optional(texts);
const scopesOfTool = optional(
  listOf(fields<Scope>({ allow: patterns, ask: patterns, deny: patterns, otherwise: among(...VERDICTS) })),
);

/** A plan travels to a worker without its project. */
export const PLAN_FIELDS: Record<keyof Omit<Plan, "project">, Shape> = {
  agent: text,
  mode: among(...MODES),
  orScout: optional(boolean),
  tools: texts,
  scopes: optional(fields<Scopes>({ bash: scopesOfTool, read: scopesOfTool, edit: scopesOfTool, write: scopesOfTool })),
  skills: optional(texts),
  extensions: optional(isObject),
  model: text,
  fallbackModels: optional(texts),
  thinking: text,
  prompt: text,
  replacesPrompt: optional(boolean),
  cwd: text,
  timeoutMs: optional(number),
  maxTurns: optional(number),
  maxCost: optional(number),
  quotaWaitMs: optional(number),
  verify: optional(text),
  schema: optional(text),
  evidence: optional(isObject),
  protect: optional(texts),
  apply: optional(boolean),
  remote: optional(boolean),
};

const commits = fields<Commits>({
  before: text,
  after: text,
  landed: optional(text),
  earlier: optional(listOf(fields({ path: text }))),
  missed: optional(listOf(fields({ path: text }))),
});

const repair = optional(fields({ from: commits, files: texts, merged: optional(text) }));
const reverted = optional(listOf(fields({ path: text })));

export const isFiles = fields<Files>({ before: text, after: text, repair, reverted });

export const isChanges = fields<Changes>({
  state: among<ChangeState>("none", "held", "applied", "conflict", "undone", "discarded"),
  files: texts,
  commits: optional(commits),
  shared: optional(texts),
  alsoOwn: optional(texts),
  partlyUndone: optional(boolean),
  unlanded: optional(texts),
  generation: optional(text),
  repair,
  marked: optional(fields({ commits, files: texts })),
  last: optional(commits),
  reverted,
  recovery: optional(text),
  verbs: optional(number),
  committed: optional(listOf(fields({ commit: text, work: commits }))),
});

const remoteState = fields<RemoteState>({
  remote: fields({ address: text, namespace: text, taskQueue: text, git: text }),
  stretch: text,
  from: isUsage,
  steers: texts,
  withheld: listOf(fields({ path: text })),
  isBack: optional(boolean),
  trouble: optional(text),
});

export const HOSTED_FIELDS = {
  limits: isObject,
  sandbox: fields({ network: boolean, hosts: optional(texts), loopback: optional(boolean), env: texts }),
};

/** The fields of a record that a worker sends back. */
export const RESULT_FIELDS = {
  interrupted: optional(text),
  inbox: texts,
  evidence: listOf(fields<Evidence>({ check: text, ok: boolean, detail: text, tree: optional(text) })),
  warnings: optional(listOf(fields<Warning>({ code: text, text }))),
  refusedHosts: optional(texts),
  fallback: optional(text),
  output: anything,
  notes: texts,
  hints: optional(texts),
  usage: isUsage,
};

/** Format 1 has other names for two fields. */
export type StoredRun = Omit<RunRecord, "remoteState" | "hosted" | "storeError"> & {
  away?: RemoteState;
  guest?: Hosted;
};

export const toStored = ({ remoteState, hosted, storeError: _, ...rest }: RunRecord): StoredRun => ({
  ...rest,
  away: remoteState,
  guest: hosted,
});

export const fromStored = ({ away, guest, ...rest }: StoredRun): RunRecord => ({
  ...rest,
  ...(rest.usage.cost === null && { usage: { ...rest.usage, cost: 0 }, isCostUnknown: true }),
  remoteState: away,
  hosted: guest,
});

const isRunRecord = fields<StoredRun>({
  id: text,
  name: text,
  task: optional(text),
  createdAt: number,
  endedAt: optional(number),
  retryAt: optional(number),
  costAtResume: optional(number),
  quotaWaitedMs: optional(number),
  revision: optional(number),
  launchedIn: text,
  plan: fields<Plan>({ ...PLAN_FIELDS, project: text }),
  asideOf: optional(text),
  retryOf: optional(text),
  origin: optional(fields<Origin>({ files: isFiles, shared: optional(texts) })),
  workflow: optional(text),
  away: optional(remoteState),
  guest: optional(fields<Hosted>(HOSTED_FIELDS)),
  status: among<Status>("queued", "running", "paused", "completed", "failed", "stopped"),
  reason: optional(text),
  error: optional(text),
  question: optional(text),
  changes: isChanges,
  startedOn: optional(fields({ head: text, commit: text, operation: optional(fields({ name: text, id: text })) })),
  movedRefs: optional(listOf(fields({ name: text, from: optional(text), to: optional(text) }))),
  landingBroke: optional(boolean),
  waitsToLand: optional(boolean),
  after: optional(texts),
  waitsFor: optional(text),
  isCostUnknown: optional(boolean),
  results: optional(number),
  ...RESULT_FIELDS,
});

/**
 * Each later format only adds restrictions: 2 `protect`, and 3 `maxCost` and `scopes`. A release that would not
 * enforce one must refuse the run, and can read all others.
 */
export const formatOfPlan = ({ protect, maxCost, scopes }: Pick<Plan, "protect" | "maxCost" | "scopes">): number =>
  maxCost || scopes ? 3 : protect ? 2 : 1;

/** The formats of each kind of file that holds a plan. */
export const PLAN_FORMATS: Pick<Kind<object>, "format" | "migrations"> = {
  format: 3,
  migrations: { 1: (old) => old, 2: (old) => old },
};

export const RUN: Kind<StoredRun> = {
  name: "run record",
  ...PLAN_FORMATS,
  formatFor: ({ plan }) => formatOfPlan(plan),
  shape: isRunRecord,
};
