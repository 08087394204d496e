import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type * as PiSdk from "@earendil-works/pi-coding-agent";
import type { AgentSession, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type * as PiTui from "@earendil-works/pi-tui";
import { Refusal } from "../contract/refusal.ts";
import type { InstalledPackage } from "../drivers/child.ts";
import type { Validator } from "../rules/evidence/output.ts";

/** The running Pi's own copy of its SDK, and of typebox. */
export type Sdk = typeof PiSdk & { tui: Tui } & { loadValidator(): Promise<Validator> };

export type Tui = typeof PiTui;

export interface Host {
  sdk: Sdk;
  pi: ExtensionAPI;
  session: AgentSession;
  /** Set in the host of a child whose skills are not simply the parent's. */
  skillFiles?: readonly string[];
}

/**
 * Pi does not tell an extension which other extensions are loaded, and a child without its parent's permission hooks
 * would have more rights than the parent. The session object knows, and `getActiveTools()` calls one of its methods:
 * that method is swapped for the length of one synchronous call, to see its receiver.
 */
export function findHost(pi: ExtensionAPI, sdk: Sdk): Host {
  const { prototype } = sdk.AgentSession;
  const original = prototype.getActiveToolNames;
  const receivers: AgentSession[] = [];
  prototype.getActiveToolNames = function (this: AgentSession): string[] {
    receivers.push(this);
    return original.call(this);
  };
  try {
    pi.getActiveTools();
  } finally {
    prototype.getActiveToolNames = original;
  }
  const [session] = receivers;
  if (session?.modelRuntime) return { sdk, pi, session };
  throw new Refusal(
    `Belay cannot see the session of this Pi (${sdk.VERSION}), so it cannot give a child the same providers and ` +
      "permission hooks. It needs Pi 1.10 or later, and one copy of Pi's SDK in the process.",
  );
}

/**
 * Pi aborts the running tool in the same way for Escape as for quitting or leaving the session, and announces a
 * shutdown only once the tool has returned. Called from the abort listener, this tells them apart by the caller.
 */
export function abortIsShutdown(): boolean {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 30;
  const { stack = "" } = new Error();
  Error.stackTraceLimit = limit;
  return /\.(dispose|teardownCurrent) \(/.test(stack);
}

/**
 * Pi judges only its own folder, and trusts one that holds nothing of Pi's. From a subfolder, Belay also reads the
 * folders above, so one of those that Pi would ask about must have been answered with yes.
 */
export function isTrusted({ sdk, session }: Host): boolean {
  if (!session.settingsManager.isProjectTrusted()) return false;
  const cwd = session.sessionManager.getCwd();
  const wasAsked = sdk.hasTrustRequiringProjectResources(cwd);
  // Pi skips "never" where it sees nothing of its own, but Belay reads other tools' files there too.
  if (!wasAsked && session.settingsManager.getDefaultProjectTrust() === "never") {
    const { projectTrustOverride } = sdk.parseArgs(process.argv.slice(2));
    if (!(projectTrustOverride ?? new sdk.ProjectTrustStore(sdk.getAgentDir()).get(cwd))) return false;
  }
  for (let folder = cwd; !existsSync(join(folder, ".git")); ) {
    folder = dirname(folder);
    if (folder === homedir() || folder === dirname(folder)) break;
    if (!sdk.hasTrustRequiringProjectResources(folder)) continue;
    // A yes for the subfolder stands in for a missing answer, never for a no.
    if (!(new sdk.ProjectTrustStore(sdk.getAgentDir()).get(folder) ?? wasAsked)) return false;
  }
  return true;
}

const known = new WeakMap<object, { sources: string; packages: InstalledPackage[] }>();

/** Kept until the settings name other packages, since Pi may run npm to find one. */
export function installedPackages({ sdk, session }: Host): InstalledPackage[] {
  const { settingsManager, sessionManager } = session;
  const lists = [settingsManager.getGlobalSettings().packages, settingsManager.getProjectSettings().packages];
  if (!lists.some((list) => list?.length)) return [];
  const sources = JSON.stringify(lists);
  const before = known.get(settingsManager);
  if (before?.sources === sources) return before.packages;
  const packages = new sdk.DefaultPackageManager({
    cwd: sessionManager.getCwd(),
    agentDir: sdk.getAgentDir(),
    settingsManager,
  })
    .listConfiguredPackages()
    .flatMap(({ installedPath, scope }) =>
      installedPath ? { folder: installedPath, fromProject: scope === "project" } : [],
    );
  known.set(settingsManager, { sources, packages });
  return packages;
}

/** Pi waits for the MCP servers whose tools it declares in this hook, before a prompt. The CLI's Pi gets no prompt. */
export async function awaitDeclaredMcpTools({ session }: Host): Promise<void> {
  const mcp = session.resourceLoader.getExtensions().extensions.find(({ path }) => path === "builtin:mcp");
  const event = { type: "before_agent_start", systemPromptOptions: { sections: {} } };
  for (const handler of mcp?.handlers.get("before_agent_start") ?? [])
    await handler(event, session.extensionRunner.createContext());
}
