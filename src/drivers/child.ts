// What the rest of Belay asks of Pi: a parent session, and children. The folder `pi/` implements it.

import type { SandboxSettings } from "../config/sandbox.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Thinking } from "../contract/run.ts";
import type { HostGate } from "../exec/sandbox.ts";
import type { View, ViewFiles } from "../exec/view.ts";
import type { Validator } from "../rules/evidence/output.ts";
import type { Reply } from "../rules/lifecycle/verdict.ts";
import type { ProviderFailure } from "../rules/providers/failure.ts";
import type { ExtensionPlan, ParentExtension } from "../rules/rights/extensions.ts";
import type { ParentTools } from "../rules/rights/grant.ts";
import type { ModelCatalog } from "../rules/rights/model.ts";
import type { SkillCatalog } from "../rules/rights/skills.ts";
import type { JournaledCall } from "../store/journal.ts";
import type { Plan } from "../store/record.ts";
import type { ScriptEngine } from "./script-engine.ts";

export interface ToolCall {
  id: string;
  tool: string;
  /** The main one, such as the command or the path. */
  argument: string;
  /** Both, as they are shown. */
  summary: string;
  /** The whole command line, for a call of the shell. */
  command?: string;
  /** True when only a snapshot can tell what the call changed. */
  opaque: boolean;
  /** The files that a file tool is about to read or write. */
  targets?: string[];
}

/** What a child tells its supervisor, and asks of it. */
export interface ChildListener {
  /** Set for a child with a workspace. */
  readonly isolation?: Isolation;
  /** Resolves when the child's folder is there. */
  folderReady(): Promise<void>;
  /** The transcript is whole, and a request to the model waits for this. `lastEntry` is the id of its last entry. */
  beforeRequest(lastEntry: string): Promise<void> | undefined;
  modelBusy(): void;
  modelIdle(): void;
  /** The last message given to the child is in its transcript. */
  heard(): void;
  said(text: string): void;
  spent(tokens: number, cost: number, cachedTokens?: number): void;
  /** How full the child's context is, from 0 to 1. After a compaction that is unknown, until the next reply. */
  contextFilled?(share: number | undefined): void;
  /** Called before the next request is made, so a `tell` or `halt` from inside it takes effect in time. */
  turnEnded(more: boolean): void;
  /** A rejection keeps the call from running. */
  callStarting(call: ToolCall): Promise<void>;
  /** What the running call has printed so far. */
  printed?(text: string): void;
  callEnded(call: ToolCall, ok: boolean, text: string): Promise<void>;
  /** Every call has this, a refused one too. Two calls with the same arguments and result have the same digest. */
  callAnswered(digest: string): void;
  /** Brackets a command that an extension runs in the child's view. Resolves with the function that ends it. */
  extensionCommand(summary: string): Promise<() => Promise<void>>;
  writeFile(path: string, content: string, basis?: Buffer): Promise<void>;
  askParent(question: string): Promise<string>;
  waitForUser<T>(answer: Promise<T>): Promise<T>;
  note(text: string): void;
}

/** Stands between a child and its model's provider, so that no child asks one that is known to refuse. */
export interface RequestGate {
  /** False keeps the request from being made. */
  mayAsk(signal: AbortSignal): Promise<boolean>;
  /** The reply has begun. */
  answered(): void;
  /** True if trying again at once is no use. */
  failed(failure: ProviderFailure): boolean;
}

export interface Child {
  /** Resolves with the model's last reply when the child's loop is over. */
  run(text: string, listener: ChildListener, requests: RequestGate): Promise<Reply | undefined>;
  tell(text: string): void;
  /** No new tool call and no new model request. */
  halt(): void;
  /** Ends the running calls, file writes excepted, and names them. */
  cut(): ToolCall[];
  /** Ends whatever the child's commands left running. */
  endProcesses(): Promise<void>;
  close(): Promise<void>;
}

/** Where an isolated child is kept. */
export interface Isolation {
  checkout: string;
  root: string;
  /** Where the sandbox keeps what its shell sees as /tmp. */
  temp: string;
  workspaceDir?: string;
  view: View;
  files: ViewFiles;
  /** The commit of Belay's that its files build on, and whether the checkout's history is the user's. */
  gitStart(): { base: string; withHistory: boolean };
  /** Set when its commands are confined. */
  sandbox?: SandboxSettings;
  /** Set when its network is a list of hosts. */
  hosts?: HostGate;
}

export interface Command {
  run: string;
  command: string;
  cwd: string;
  timeoutMs: number;
  signal: AbortSignal;
  /** Whether it is the parent's command, and so passes the parent's permission hooks. */
  asParent: boolean;
  isolation?: Isolation;
}

export interface Choice {
  title: string;
  choices: string[];
  /** Withdraws the question. */
  signal: AbortSignal;
  /** How long it stays on the screen. */
  timeoutMs: number;
  /** Asked when its turn comes. If true, it is not shown. */
  isSettled(): boolean;
}

export interface CommandResult {
  ok: boolean;
  blocked?: boolean;
  /** Completes the sentence "The command …". */
  ending: string;
  /** The end of its output. */
  output: string;
}

/** The user's own shell in a run's view. */
export interface UsersShell {
  run: string;
  cwd: string;
  isolation: Isolation;
  /** Without one, the shell reads its commands from `input`. */
  command?: string;
  /** File descriptors. Without `output`, what it prints is in the result. */
  input?: number;
  output?: number;
  signal: AbortSignal;
}

export interface ShellExit {
  code: number;
  output: string;
}

export interface ChildSpec {
  id: string;
  name: string;
  plan: Plan;
  extensions: ExtensionPlan;
  /** The plan's folder, or its place in the workspace. */
  cwd: string;
  isolation?: Isolation;
  /** True where the checkout holds someone else's copy of the project, so that the workspace's AGENTS.md counts. */
  isHosted?: boolean;
  transcriptFile: string;
  /** Asked only if the transcript has calls without results. */
  journal(): JournaledCall[];
}

export interface InstalledPackage {
  folder: string;
  fromProject: boolean;
}

/** The Pi session that launches children. */
export interface Parent {
  readonly agentDir: string;
  readonly cwd: string;
  readonly session: string;
  /** False where no model is there to answer a child's question. */
  readonly canAnswer: boolean;
  /** Whether an extension has put a shell of its own in the place of Pi's. */
  readonly hasForeignShell: boolean;
  isTrusted(): boolean;
  tools(): ParentTools;
  /** Resolves when the tools of MCP servers that are still connecting have come, or will not. */
  toolsSettled(): Promise<void>;
  extensions(): ParentExtension[];
  /** False when it was started without its installed extensions. */
  readonly discoversExtensions: boolean;
  packages(): InstalledPackage[];
  /** The arguments that start another Pi with the same tools and resources. */
  piFlags?(): string[];
  skills(): SkillCatalog;
  models(): ModelCatalog;
  thinking(): Thinking;
  validator(): Promise<Validator>;
  scriptEngine(memoryLimitBytes: number): Promise<ScriptEngine>;
  /** Its conversation without the pending call, for `seedTranscript` and a child with this plan. */
  conversation(plan: Plan): string;
  /** A child's conversation, in the same form. */
  conversationIn(transcriptFile: string, plan: Plan): string;
  seedTranscript(transcriptFile: string, cwd: string, conversation: string): void;
  open(spec: ChildSpec): Promise<Child>;
  run(command: Command): Promise<CommandResult>;
  runUsersShell(shell: UsersShell): Promise<ShellExit>;
  /** Asks the user. False where there is none. */
  confirm(title: string, message: string): Promise<boolean>;
  /** Asks the user to pick one. Undefined where there is no user, or no answer. */
  choose(choice: Choice): Promise<string | undefined>;
  /** Refuses where the OS cannot confine a shell. */
  checkSandbox(): void;
  /** Refuses where this Pi would run a child without its limits or guards. */
  checkPi(): Promise<void>;
  /**
   * Children open one in each turn of the event loop. So the first one's request leaves, and the terminal answers,
   * while the rest of a batch is still being set up.
   */
  turnToOpen?(): Promise<void>;
}

/** A parent without its rights. Those are read from a `Launcher`, where a ceiling may have lowered them. */
export type ParentServices = Omit<Parent, "tools" | "isTrusted" | "canAnswer">;

/** Set in a child's commands, so that a Belay started there refuses to launch. */
export const DEPTH_MARKER = "BELAY_DEPTH";

export function checkDepth(): void {
  if (!process.env[DEPTH_MARKER]) return;
  throw new Refusal("Refused by depth: this is a child's command, and a child cannot delegate. Do the work yourself.");
}
