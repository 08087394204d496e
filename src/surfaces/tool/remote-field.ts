import { readFileSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../text/plain.ts";
import { DELEGATE } from "./tools.ts";

/** Pi's start-up cannot wait for the reader of settings, so this only looks for the key. A launch reads them in full. */
function hasWorkers(agentDir: string): boolean {
  // Without its zero bytes, the ASCII in UTF-16 reads like any other.
  const text = attempt(() => readFileSync(join(agentDir, "belay.json"), "latin1").replaceAll("\0", "")) ?? "";
  const uncommented = text.replace(/("(?:\\.|[^"\\\n])*")|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, "$1");
  return /"\s*remote\s*"\s*:\s*\{/i.test(uncommented);
}

/** `belay_delegate` as this user's model sees it: with `remote` only if workers are set up. It is accepted either way. */
export function delegateTool(agentDir: string): typeof DELEGATE {
  if (hasWorkers(agentDir)) return DELEGATE;
  const tool = structuredClone(DELEGATE);
  Reflect.deleteProperty(tool.parameters.properties.tasks.items.properties, "remote");
  return tool;
}
