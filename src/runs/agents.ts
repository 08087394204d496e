import { BUNDLED_AGENTS } from "../agents/bundled.ts";
import type { Profile } from "../agents/profile.ts";
import type { Parent } from "../child/child.ts";
import type { Settings } from "../settings/settings.ts";

/** The agents that this parent can launch. */
export async function agentsOf(_parent: Parent, _settings: Settings): Promise<readonly Profile[]> {
  return BUNDLED_AGENTS;
}
