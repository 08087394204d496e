import { join } from "node:path";
import { jsonIn } from "./foreign-files.ts";

const AGENT_KEYS = ["agent", "subagent_type"];
const CONFIG = join("extensions", "pi-trellis-guard", "config.json");

/** The first Trellis agent that a call names, at any depth. A task that mentions one names none. */
export function trellisAgentIn(call: unknown): string | undefined {
  const pending = [call];
  for (const part of pending) {
    if (typeof part !== "object" || part === null) continue;
    for (const [key, value] of Object.entries(part)) {
      if (AGENT_KEYS.includes(key) && typeof value === "string" && /^\s*trellis-/i.test(value)) return value;
      pending.push(value);
    }
  }
  return undefined;
}

export function turnBudget(agentDir: string, cwd: string): { maxTurns: number; graceTurns: number } {
  const files = [jsonIn(join(cwd, ".pi", CONFIG)), jsonIn(join(agentDir, CONFIG))];
  const setting = (key: string): number | undefined =>
    files.map((file) => file[key]).find((value): value is number => Number.isInteger(value) && Number(value) > 0);
  return { maxTurns: setting("maxTurns") ?? 100, graceTurns: setting("graceTurns") ?? 5 };
}
