import { join } from "node:path";
import { quoted } from "../text/plain.ts";
import { jsonIn } from "./foreign-files.ts";
import { customAgents } from "./subagents-agents.ts";

export interface UnreachableLimit {
  file: string;
  message: string;
  fix: string;
}

const NO_DEADLINE = "2147483647";
const REMOVE = "Remove it.";
const LIMITS = {
  timeoutMs: {
    when: "in a launch that the timeout guard does not see, such as a slash command, RPC or a schedule",
    fix: `Set it to ${NO_DEADLINE}. Without it, a default of 30 minutes applies.`,
  },
  toolTimeoutMs: { when: "in the middle of a command, and the timeout guard does not lift it", fix: REMOVE },
  turnBudget: { when: "before it has finished, and the timeout guard does not lift it", fix: REMOVE },
};

/** The limits on writers in pi-subagents' agent files and settings, which no hook can see. */
export function unreachableLimits({ agentDir, cwd }: { agentDir: string; cwd: string }): UnreachableLimit[] {
  const found: UnreachableLimit[] = [];
  const check = (file: string, whom: string, key: keyof typeof LIMITS, value: unknown): void => {
    if (!value || String(value) === NO_DEADLINE) return;
    const { when, fix } = LIMITS[key];
    found.push({ file, message: `"${key}" lets pi-subagents kill ${whom} ${when}.`, fix });
  };
  const config = join(agentDir, "extensions", "subagent", "config.json");
  const settings = jsonIn(config);
  for (const key of ["timeoutMs", "toolTimeoutMs", "turnBudget"] as const)
    check(config, "any writer", key, settings[key]);
  // Agent files have had limits since 0.35. "turnBudget" counts in them up to 0.58.
  for (const [name, { file, fields, writes }] of customAgents({ agentDir, cwd, recent: true, trusted: true }))
    for (const key of ["timeoutMs", "toolTimeoutMs", "turnBudget"] as const)
      if (writes) check(file, `the writer ${quoted(name)}`, key, fields.get(key));
  return found;
}
