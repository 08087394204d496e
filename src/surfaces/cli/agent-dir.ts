import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { expandHome } from "../../base/paths.ts";

/** Where Pi keeps the user's set-up. */
export function agentDir(): string {
  const chosen = process.env.PI_CODING_AGENT_DIR;
  return chosen ? resolve(expandHome(chosen)) : join(homedir(), ".pi", "agent");
}
