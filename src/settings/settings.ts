import { join } from "node:path";
import { amount, optionalLimit, type Readers, wholeNumber } from "../contract/values.ts";
import type { Limits } from "../lifecycle/state.ts";
import { readJsonFile } from "./json-file.ts";

export interface Settings extends Limits {
  maxTokens?: number;
  maxCost?: number;
  hibernateMs: number;
  concurrency: number;
  maxSubagents: number;
}

export const DEFAULT_SETTINGS: Settings = {
  maxTurns: 100,
  graceTurns: 5,
  graceMs: 120_000,
  stallMs: 600_000,
  hibernateMs: 30_000,
  concurrency: 16,
  maxSubagents: 64,
};

const READERS: Readers<Settings> = {
  timeoutMs: optionalLimit,
  maxTurns: wholeNumber(1),
  graceTurns: wholeNumber(0),
  graceMs: wholeNumber(0),
  stallMs: wholeNumber(1),
  maxTokens: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  maxCost: amount,
  hibernateMs: wholeNumber(0),
  concurrency: wholeNumber(1),
  maxSubagents: wholeNumber(1),
};

function lower(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);
}

/** The user's settings, then a trusted project's, which can lower a spend cap but never raise it. */
export async function loadSettings(agentDir: string, trustedProject: string | undefined): Promise<Settings> {
  const user = await readJsonFile(join(agentDir, "belay.json"), READERS);
  const project = trustedProject ? await readJsonFile(join(trustedProject, ".pi", "belay.json"), READERS) : {};
  return {
    ...DEFAULT_SETTINGS,
    ...user,
    ...project,
    maxTokens: lower(user.maxTokens, project.maxTokens),
    maxCost: lower(user.maxCost, project.maxCost),
  };
}
