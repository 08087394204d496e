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
    const isAllowed = (tool: string): boolean =>
      settings.policy.tools.allow.some(({ entry }) => matchesTool(entry, tool));
    // Listing the extensions reads the disk, and most parents have no tool that makes it matter.
    const hasUnknown = held.callable.some((tool) => capabilityOf(tool) === "other");
    const withheld = hasUnknown ? toolsOfLaunchers(parent.extensions()).filter((tool) => !isAllowed(tool)) : [];
    const usable = (kind: keyof ParentTools): string[] =>
      held[kind].filter((tool) => !withheld.includes(tool) && (ceiling?.[kind].includes(tool) ?? true));
    return { active: usable("active"), callable: usable("callable") };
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
