import type { Thinking } from "../contract/run.ts";
import type { EvidenceRules } from "../rules/evidence/rules.ts";
import type { ProfileExtensions } from "../rules/rights/extensions.ts";
import type { ProfileRights } from "../rules/rights/grant.ts";

export interface Memory {
  scope: "user" | "project" | "local";
  /** The folder of the notes, in pi-subagents' form. Without it, the folder has the agent's name. */
  path?: string;
}

/** An agent, from any dialect. Paths among its skills and extensions are absolute. */
export interface Profile extends ProfileRights, ProfileExtensions {
  name: string;
  description: string;
  /** Added to the child's system prompt, or with `replacesPrompt` put in the place of Pi's own. */
  prompt: string;
  replacesPrompt?: boolean;
  /** Marks a scout that runs in `inspect` where it can, unless its task names a mode or tools. */
  prefersInspect?: boolean;
  /** `provider/id` or an alias. */
  model?: string;
  fallbackModels?: readonly string[];
  thinking?: Thinking;
  timeoutMs?: number;
  maxTurns?: number;
  verify?: string;
  protect?: readonly string[];
  evidence?: EvidenceRules;
  skills?: readonly string[];
  memory?: Memory;
  /** Whether `belay_delegate` returns at once in Pi's UI, unless the call says. It wins over the setting. */
  background?: boolean;
  /** It starts from the parent's conversation where there is one, unless its task says. */
  prefersFork?: boolean;
  /** Its file denies its commands the network. */
  isOffline?: boolean;
  /** From the project, so what it runs needs approval. */
  fromProject?: boolean;
  /** What was narrowed or left out in reading it. Each is in the report of every run. */
  notes?: readonly string[];
  /** Why it cannot be launched. */
  refusal?: string;
}
