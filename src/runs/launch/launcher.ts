import { type Catalog, loadCatalog } from "../../agents/load.ts";
import { loadSettings, type Settings } from "../../config/settings.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isIsolated } from "../../contract/run.ts";
import type { Ceiling } from "../../contract/schedule.ts";
import type { ProjectCode } from "../../contract/task.ts";
import type { Parent, ParentServices } from "../../drivers/child.ts";
import { capabilityOf } from "../../rules/rights/capability.ts";
import { toolsOfLaunchers } from "../../rules/rights/extensions.ts";
import type { ParentTools } from "../../rules/rights/grant.ts";
import { matchesTool } from "../../rules/rights/tool-names.ts";
import { isApproved, recordApproval } from "../../store/approvals.ts";
import type { Plan } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { inert, oneLine } from "../../text/plain.ts";

/** The parent as one request may use it: with the rights that the caller's ceiling leaves, and the settings of now. */
export interface Launcher {
  parent: ParentServices;
  settings: Settings;
  isTrusted: boolean;
  /** Whether a model is there to answer a child's question, and to lend its conversation. */
  canAnswer: boolean;
  tools(): ParentTools;
}

export const ceilingOf = (parent: Parent): Ceiling => ({ ...parent.tools(), trusted: parent.isTrusted() });

/** Listing the extensions reads the disk, and most parents have no tool that makes it matter. */
const launchersTools = (parent: ParentServices, { callable }: ParentTools): string[] =>
  callable.some((tool) => capabilityOf(tool) === "other") ? toolsOfLaunchers(parent.extensions()) : [];

/** For a child with these entries in `tools`. A pattern such as `*` does not reach the tools of another launcher. */
export function launcherForTools(launcher: Launcher, entries: readonly string[]): Launcher {
  if (!entries.some((entry) => entry.includes("*"))) return launcher;
  const named = [
    ...entries.map((entry) => entry.replace(/^[+-]/, "")).filter((entry) => !entry.includes("*")),
    ...launcher.settings.policy.tools.allow.map(({ entry }) => entry),
  ];
  const held = launcher.tools();
  const unnamed = launchersTools(launcher.parent, held).filter(
    (tool) => !named.some((entry) => matchesTool(entry, tool)),
  );
  return { ...launcher, tools: () => ({ ...held, callable: held.callable.filter((tool) => !unnamed.includes(tool)) }) };
}

export async function launcherOf(parent: Parent, ceiling?: Ceiling): Promise<Launcher> {
  const { agentDir, cwd } = parent;
  const isTrusted = parent.isTrusted() && (ceiling?.trusted ?? true);
  let settings = await loadSettings(agentDir, isTrusted ? cwd : undefined);
  if (!isTrusted && parent.isTrusted()) {
    // A ceiling that withholds trust must not lift the project's denials and spend caps.
    const { policy, maxTokens, maxCost } = await loadSettings(agentDir, cwd);
    settings = { ...settings, policy, maxTokens, maxCost };
  }
  const tools = (): ParentTools => {
    const held = parent.tools();
    const under = (kind: keyof ParentTools): string[] =>
      held[kind].filter((tool) => ceiling?.[kind].includes(tool) ?? true);
    const uninherited = launchersTools(parent, held);
    return { active: under("active").filter((tool) => !uninherited.includes(tool)), callable: under("callable") };
  };
  return { parent, settings, isTrusted, canAnswer: parent.canAnswer && !ceiling, tools };
}

/** The agents that can be launched, with what they shadow and what is wrong with their files. */
export function catalogOf({ parent, isTrusted, settings }: Omit<Launcher, "tools" | "canAnswer">): Promise<Catalog> {
  const { agentDir, cwd } = parent;
  return loadCatalog({ agentDir, cwd, trusted: isTrusted, packages: parent.packages() }, settings);
}

/** What the project would run for this plan. */
export function projectCode({ mode, verify }: Plan, settings: Settings): ProjectCode[] {
  const { setup, verify: check } = isIsolated(mode) ? settings.fromProject : {};
  return [setup, check?.content === verify ? check : undefined].filter((code) => code !== undefined);
}

/** Pi trusts a project unasked where it sees nothing of its own, so code from one needs the user's word, once. */
export async function approve(
  store: Store,
  parent: ParentServices,
  codes: readonly ProjectCode[],
  given = false,
): Promise<void> {
  for (const code of codes) {
    if (isApproved(store, code)) continue;
    const { file, what, content } = code;
    if (!given && !(await parent.confirm(inert(`Belay: allow the ${what} of ${file} to run?`), inert(content)))) {
      throw new Refusal(
        `${file} has a ${what} that runs code, and is not approved as it now stands: ${oneLine(content.replace(/^sha256 \w+\n/, ""), 200)}\n` +
          'Only the user can approve it: when Pi asks, or with --approve on the "belay" command.',
      );
    }
    recordApproval(store, code);
  }
}
