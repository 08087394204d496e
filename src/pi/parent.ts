import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Thinking } from "../contract/run.ts";
import type {
  Child,
  ChildSpec,
  Choice,
  Command,
  CommandResult,
  InstalledPackage,
  Parent,
  ShellExit,
  UsersShell,
} from "../drivers/child.ts";
import { checkSandbox } from "../exec/sandbox.ts";
import type { Validator } from "../rules/evidence/output.ts";
import type { ParentExtension } from "../rules/rights/extensions.ts";
import type { ParentTools } from "../rules/rights/grant.ts";
import type { ModelCatalog } from "../rules/rights/model.ts";
import type { SkillCatalog } from "../rules/rights/skills.ts";
import { PiChild } from "./child/session.ts";
import { runCommand } from "./command.ts";
import { Dialogs } from "./dialogs.ts";
import { flagsToPassOn } from "./flags.ts";
import { type Host, installedPackages, isTrusted } from "./host.ts";
import { parentExtensions, skillCatalog } from "./inventory.ts";
import { conversationOf, seedTranscript } from "./transcript.ts";

/** As long as Pi's own `codemode` waits for a server. */
const CONNECT_MS = 60_000;

const nameOf = (model: { provider: string; id: string }): string => `${model.provider}/${model.id}`;

export class PiParent implements Parent {
  readonly agentDir: string;
  readonly cwd: string;
  readonly session: string;
  readonly canAnswer: boolean;
  readonly #host: Host;
  readonly #dialogs: Dialogs;

  constructor(host: Host, canAnswer: boolean) {
    this.#host = host;
    this.agentDir = host.sdk.getAgentDir();
    this.cwd = host.session.sessionManager.getCwd();
    this.session = host.session.sessionId;
    this.canAnswer = canAnswer;
    this.#dialogs = new Dialogs(() => host.session.extensionRunner.getUIContext());
  }

  get hasForeignShell(): boolean {
    return this.#host.session.extensionRunner.getToolDefinition("bash") !== undefined;
  }

  piFlags(): string[] {
    return flagsToPassOn(this.#host.sdk, process.argv.slice(2));
  }

  isTrusted(): boolean {
    return isTrusted(this.#host);
  }

  tools(): ParentTools {
    const active = this.#host.session.getActiveToolNames();
    return { active, callable: [...new Set([...active, ...this.#host.session.getCallableToolNames()])] };
  }

  async toolsSettled(): Promise<void> {
    const pending = this.#host.pi.getPendingNamespaces().map(({ ready }) => ready);
    if (pending.length) await Promise.race([Promise.allSettled(pending), sleep(CONNECT_MS, undefined, { ref: false })]);
  }

  extensions(): ParentExtension[] {
    return parentExtensions(this.#host);
  }

  get discoversExtensions(): boolean {
    return Reflect.get(this.#host.session.resourceLoader, "noExtensions") !== true;
  }

  packages(): InstalledPackage[] {
    return installedPackages(this.#host);
  }

  skills(): SkillCatalog {
    return skillCatalog(this.#host);
  }

  models(): ModelCatalog {
    const { model, modelRuntime } = this.#host.session;
    return {
      current: model && nameOf(model),
      known: () => modelRuntime.getModels().map(nameOf),
      hasCredentials: (name) => modelRuntime.hasConfiguredAuth(name.slice(0, name.indexOf("/"))),
    };
  }

  thinking(): Thinking {
    return this.#host.session.thinkingLevel;
  }

  validator(): Promise<Validator> {
    return this.#host.sdk.loadValidator();
  }

  conversation(): string {
    return conversationOf(this.#host.session.sessionManager);
  }

  conversationIn(transcriptFile: string): string {
    return existsSync(transcriptFile) ? conversationOf(this.#host.sdk.SessionManager.open(transcriptFile)) : "";
  }

  seedTranscript(transcriptFile: string, cwd: string, conversation: string): void {
    seedTranscript(this.#host.sdk, transcriptFile, cwd, conversation);
  }

  run(command: Command): Promise<CommandResult> {
    return runCommand(this.#host, command);
  }

  async runUsersShell(shell: UsersShell): Promise<ShellExit> {
    return (await import("./users-shell.ts")).runUsersShell(this.#host, shell);
  }

  confirm(title: string, message: string): Promise<boolean> {
    return this.#dialogs.confirm(title, message);
  }

  async choose(choice: Choice): Promise<string | undefined> {
    return this.#host.session.extensionRunner.hasUI() ? this.#dialogs.choose(choice) : undefined;
  }

  checkSandbox(): void {
    checkSandbox();
  }

  open(spec: ChildSpec): Promise<Child> {
    return PiChild.open(this.#host, spec, this.#dialogs);
  }
}
