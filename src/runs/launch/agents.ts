import { type Catalog, loadCatalog } from "../../agents/load.ts";
import type { Settings } from "../../config/settings.ts";
import type { Parent } from "../../drivers/child.ts";

/** The agents that this parent can launch, with what they shadow and what is wrong with their files. */
export function catalogOf(parent: Parent, settings: Settings): Promise<Catalog> {
  const { agentDir, cwd } = parent;
  return loadCatalog({ agentDir, cwd, trusted: parent.isTrusted(), packages: parent.packages() }, settings);
}
