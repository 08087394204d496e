import type { Thinking } from "../contract/run.ts";
import type { EvidenceRules } from "../rules/evidence/rules.ts";
import type { ProfileExtensions } from "../rules/rights/extensions.ts";
import type { ProfileRights } from "../rules/rights/grant.ts";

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
  /** From the project, so what it runs needs approval. */
  fromProject?: boolean;
  /** What was narrowed or left out in reading it. Each is in the report of every run. */
  notes?: readonly string[];
  /** Why it cannot be launched. */
  refusal?: string;
}
