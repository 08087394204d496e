import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Where Pi keeps the user's set-up. */
export function agentDir(): string {
  const chosen = process.env.PI_CODING_AGENT_DIR;
  return chosen ? resolve(chosen.replace(/^~(?=$|[\\/])/, homedir)) : join(homedir(), ".pi", "agent");
}
