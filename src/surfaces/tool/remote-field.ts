import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../text/plain.ts";
import { DELEGATE } from "./tools.ts";

/** Errs towards yes. Only letters and escapes are kept, so it holds for any spelling of the key, and for UTF-16. */
const mayNameRemote = (file: string): boolean =>
  statSync(file).isFile() && /remote|\\u/i.test(readFileSync(file, "latin1").replace(/[^a-z\\]/gi, ""));

/** Unless the settings file names `remote`, no more code is loaded. One that cannot be read is reported at a launch. */
export async function hasWorkers(agentDir: string): Promise<boolean> {
  if (!attempt(() => mayNameRemote(join(agentDir, "belay.json")))) return false;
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
