import { join } from "node:path";
import { Refusal } from "../contract/refusal.ts";
import type { Remote } from "../contract/remote.ts";
import type { Thinking } from "../contract/run.ts";
import { THINKING_LEVELS } from "../contract/run.ts";
import type { ProjectCode } from "../contract/task.ts";
import {
  amount,
  flag,
  oneOf,
  optionalLimit,
  type Readers,
  section,
  wholeNumber,
  word,
  words,
} from "../contract/values.ts";
import type { Limits } from "../rules/lifecycle/state.ts";
import { NO_POLICY, type Policy } from "../rules/rights/policy.ts";
import { readJsonFile } from "./json-file.ts";
import type { AgentsSettings } from "./models.ts";
import { agentsSettings, mergeAgents } from "./models.ts";
import { type PolicyLists, PROJECTS_POLICY, policyOf, USERS_POLICY } from "./policy.ts";
import { allProtected, protectedPaths } from "./protect.ts";
import { remote } from "./remote.ts";
import {
  DEFAULT_SANDBOX,
  folder,
  narrowerSandbox,
  type RequestedSandbox,
  type SandboxSettings,
  sandbox,
} from "./sandbox.ts";

const WORKSPACE_VIEWS = ["auto", "mount", "copy"] as const;

export interface Settings extends Limits {
  maxTokens?: number;
  maxCost?: number;
  /** For children whose task and agent name none. */
  model?: string;
  thinking?: Thinking;
  agents: AgentsSettings;
  fallbackModels: readonly string[];
  /** How long a run may wait, in all, for usage limits to end. */
  quotaWaitMs: number;
  repeatLimit: number;
  /** Whether `belay_delegate` returns at once in Pi's UI, unless the call or its agents say. */
  background: boolean;
  hibernateMs: number;
  concurrency: number;
  maxSubagents: number;
  maxWorktrees: number;
  verifyMs: number;
  retainDays: number;
  /** Commands for isolated writers: to prepare a new workspace, and to check a task that has no `verify` of its own. */
  setup?: string;
  verify?: string;
  crossCheck: boolean;
  /** Paths, as in .gitignore, that no isolated writer may change. */
  protect?: readonly string[];
  sandbox: SandboxSettings;
  workspaceView: (typeof WORKSPACE_VIEWS)[number];
  /** An absolute path. Without it, workspaces are with the rest of Belay's state. */
  workspaceDir?: string;
  agentScope: "user" | "project" | "both";
  guards: { timeouts: boolean; trellis: boolean };
  remote?: Remote;
  policy: Policy;
  /** Those of the commands that come from the project, and so need approval. */
  fromProject: { setup?: ProjectCode; verify?: ProjectCode };
}

type SettingsFile = Partial<Omit<Settings, "fromProject" | "policy">> & PolicyLists;

export const DEFAULT_SETTINGS: Settings = {
  maxTurns: 100,
  graceTurns: 5,
  graceMs: 120_000,
  stallMs: 600_000,
  agents: new Map(),
  fallbackModels: [],
  quotaWaitMs: 0,
  repeatLimit: 12,
  background: false,
  hibernateMs: 30_000,
  concurrency: 16,
  maxSubagents: 64,
  maxWorktrees: 4,
  repairs: 2,
  verifyMs: 600_000,
  crossCheck: true,
  retainDays: 14,
  sandbox: DEFAULT_SANDBOX,
  workspaceView: "auto",
  agentScope: "both",
  guards: { timeouts: true, trellis: true },
  policy: NO_POLICY,
  fromProject: {},
};

const usersOnly = (_value: unknown, field: string): never => {
  throw new Refusal(`"${field}" is not for a project to set. Move it to your own belay.json.`);
};

const READERS: Readers<SettingsFile> = {
  timeoutMs: optionalLimit,
  maxTurns: wholeNumber(1),
  graceTurns: wholeNumber(0),
  graceMs: wholeNumber(0),
  stallMs: wholeNumber(1),
  maxTokens: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  maxCost: amount,
  model: word,
  thinking: oneOf(THINKING_LEVELS),
  agents: agentsSettings,
  fallbackModels: words,
  quotaWaitMs: wholeNumber(0),
  repeatLimit: wholeNumber(0),
  background: flag,
  hibernateMs: wholeNumber(0),
  concurrency: wholeNumber(1),
  maxSubagents: wholeNumber(1),
  maxWorktrees: wholeNumber(1),
  repairs: wholeNumber(0),
  verifyMs: wholeNumber(1),
  retainDays: amount,
  setup: word,
  verify: word,
  crossCheck: flag,
  protect: protectedPaths,
  sandbox,
  workspaceView: oneOf(WORKSPACE_VIEWS),
  workspaceDir: folder,
  guards: section(DEFAULT_SETTINGS.guards, { timeouts: flag, trellis: flag }, '{"timeouts": false}'),
  remote,
  agentScope: oneOf(["user", "project", "both"] as const),
  ...USERS_POLICY,
};

/** The lower of two limits, either of which may be unset. */
export function lower(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);
}

/** A project's file may not set these: they would grant rights, or reach beyond the project. */
const USERS_ONLY = ["sandbox", "workspaceDir", "guards", "agentScope", "retainDays", "remote", "fallbackModels"];
const PROJECTS_READERS = {
  ...READERS,
  ...PROJECTS_POLICY,
  ...Object.fromEntries(USERS_ONLY.map((key) => [key, usersOnly])),
};

/** Each file that settings come from, with a function that reads and checks that file alone. */
export function settingsFiles(agentDir: string, project: string) {
  const source = <T>(file: string, readers: Readers<T>) => ({ file, read: () => readJsonFile(file, readers) });
  return {
    user: source(join(agentDir, "belay.json"), READERS),
    jar: source(join(agentDir, "pi-jar-subagents.json"), USERS_POLICY),
    project: source<SettingsFile>(join(project, ".pi", "belay.json"), PROJECTS_READERS),
  };
}

/** The user's settings, then a trusted project's, which can lower a spend cap or a wait but never raise it. */
export async function loadSettings(agentDir: string, trustedProject: string | undefined): Promise<Settings> {
  const files = settingsFiles(agentDir, trustedProject ?? "");
  const { file } = files.project;
  const user = await files.user.read();
  const jar = await files.jar.read();
  const project = trustedProject ? await files.project.read() : {};
  const code = (key: "setup" | "verify"): ProjectCode | undefined =>
    project[key] ? { file, what: `"${key}"`, content: project[key] } : undefined;
  const lists = [
    { file: files.user.file, lists: user },
    { file: files.jar.file, lists: jar },
    { file, lists: project, fromProject: true },
  ];
  return {
    ...DEFAULT_SETTINGS,
    ...user,
    ...project,
    policy: policyOf(lists),
    fromProject: { setup: code("setup"), verify: code("verify") },
    protect: allProtected(user.protect, project.protect),
    agents: mergeAgents(user.agents, project.agents),
    quotaWaitMs: Math.min(user.quotaWaitMs ?? 0, project.quotaWaitMs ?? Infinity),
    maxTokens: lower(user.maxTokens, project.maxTokens),
    maxCost: lower(user.maxCost, project.maxCost),
  };
}

/** A worker's settings for another user's run: that user's limits, and the narrower of the two sandboxes. */
export function settingsForHostedRun(
  own: Settings,
  { limits, sandbox }: { limits: Partial<Settings>; sandbox: RequestedSandbox },
): Settings {
  const { graceTurns, graceMs, stallMs, repairs, verifyMs, crossCheck, repeatLimit } = { ...own, ...limits };
  return {
    ...own,
    ...{ timeoutMs: undefined, graceTurns, graceMs, stallMs, repairs, verifyMs, crossCheck, repeatLimit },
    // The user's fallbacks are in the plan, and the waiting is done on their side.
    ...{ fallbackModels: [], quotaWaitMs: 0 },
    sandbox: narrowerSandbox(own.sandbox, sandbox),
  };
}
