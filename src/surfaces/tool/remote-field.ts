import { existsSync } from "node:fs";
import { join } from "node:path";
import { DELEGATE } from "./tools.ts";

/** Without a settings file, no more code is loaded. One that cannot be read is reported at a launch. */
export async function hasWorkers(agentDir: string): Promise<boolean> {
  if (!existsSync(join(agentDir, "belay.json"))) return false;
  const { loadSettings } = await import("../../config/settings.ts");
  return loadSettings(agentDir, undefined).then(
    ({ remote }) => remote !== undefined,
    () => false,
  );
}

/** `belay_delegate` as the model sees it: with `remote` only if workers are set up. It is accepted either way. */
export function delegateTool(withRemote: boolean): typeof DELEGATE {
  if (withRemote) return DELEGATE;
  const tool = structuredClone(DELEGATE);
  Reflect.deleteProperty(tool.parameters.properties.tasks.items.properties, "remote");
  return tool;
}
