import { existsSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Parent } from "../drivers/child.ts";
import { checkSandbox } from "../exec/sandbox.ts";
import { askedConversation, forkedConversation } from "./child/prefix.ts";
import { PiChild } from "./child/session.ts";
import { loadScriptEngine } from "./codemode.ts";
import { askHooks, runCommand } from "./command.ts";
import { Dialogs } from "./dialogs.ts";
import { flagsToPassOn } from "./flags.ts";
import { type Host, installedPackages, isTrusted } from "./host.ts";
import { parentExtensions, parentTools, skillCatalog } from "./inventory.ts";
import { checkPi } from "./rehearsal.ts";
import { seedTranscript } from "./transcript.ts";
import { runUsersShell } from "./users-shell.ts";

/** As long as Pi's own `codemode` waits for a server. */
const CONNECT_MS = 60_000;

const nameOf = (model: { provider: string; id: string }): string => `${model.provider}/${model.id}`;

export interface PiParent extends Parent {
  /** What its permission hooks make of a `bash` call. Nothing runs. */
  askHooks(command: string, signal: AbortSignal): ReturnType<typeof askHooks>;
}

/** `standsInFor` is the id of an earlier session, whose runs and spend this one takes as its own. */
export function piParent(host: Host, canAnswer: boolean, standsInFor?: string): PiParent {
  const { sdk, pi, session } = host;
  const dialogs = new Dialogs(() => session.extensionRunner.getUIContext());
  let freeTurn: Promise<void> = Promise.resolve();
  return {
    agentDir: sdk.getAgentDir(),
    cwd: session.sessionManager.getCwd(),
    session: standsInFor ?? session.sessionId,
    canAnswer,
    get hasForeignShell() {
      return session.extensionRunner.getToolDefinition("bash") !== undefined;
    },
    get discoversExtensions() {
      return Reflect.get(session.resourceLoader, "noExtensions") !== true;
    },
    piFlags: () => flagsToPassOn(sdk, process.argv.slice(2)),
    isTrusted: () => isTrusted(host),
    tools: () => parentTools(host),
    async toolsSettled() {
      const pending = pi.getPendingNamespaces().map(({ ready }) => ready);
      if (pending.length)
        await Promise.race([Promise.allSettled(pending), sleep(CONNECT_MS, undefined, { ref: false })]);
    },
    extensions: () => parentExtensions(host),
    packages: () => installedPackages(host),
    skills: () => skillCatalog(host),
    models() {
      const { model, modelRuntime } = session;
      return {
        current: model && nameOf(model),
        known: () => modelRuntime.getModels().map(nameOf),
        hasCredentials: (name) => modelRuntime.hasConfiguredAuth(name.slice(0, name.indexOf("/"))),
      };
    },
    thinking: () => session.thinkingLevel,
    validator: () => sdk.loadValidator(),
    scriptEngine: (memoryLimitBytes) => loadScriptEngine(sdk, memoryLimitBytes),
    conversation: (plan) => forkedConversation(session, plan),
    conversationIn: (file, plan) => (existsSync(file) ? askedConversation(sdk.SessionManager.open(file), plan) : ""),
    seedTranscript: (file, cwd, conversation) => seedTranscript(sdk, file, cwd, conversation),
    run: (command) => runCommand(host, command),
    askHooks: (command, signal) => askHooks(host, command, signal),
    runUsersShell: (shell) => runUsersShell(host, shell),
    confirm: (title, message) => dialogs.confirm(title, message),
    choose: async (choice) => (session.extensionRunner.hasUI() ? dialogs.choose(choice) : undefined),
    checkSandbox: () => checkSandbox(),
    checkPi: () => checkPi(host),
    turnToOpen() {
      const turn = freeTurn;
      freeTurn = turn.then(() => nextTurn());
      return turn;
    },
    open: (spec) => checkPi(host).then(() => PiChild.open(host, spec, dialogs)),
  };
}
