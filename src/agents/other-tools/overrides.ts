// pi-subagents changes agents from Pi's own settings, under `subagents.agentOverrides`.

import { join } from "node:path";
import { readTextFile } from "../../base/text-file.ts";
import { isObject, wrong } from "../../contract/values.ts";
import { plainKey } from "../../text/nearest.ts";
import { attempt, messageOf, oneLine } from "../../text/plain.ts";
import type { Problem, Sources } from "../folders.ts";
import { type Fields, keywordOf } from "../front-matter.ts";

/** More fields for one agent, which are read after those of its file. */
export interface Override {
  /** In lower case. */
  agent: string;
  file: string;
  fromProject: boolean;
  fields: Fields;
}

/** There, these values clear a key of the agent's file. A list of tools cannot be cleared, and is reported as unused. */
function inBelaysKeys([key, value]: Fields[number]): Fields[number] {
  const clears = ["false", "inherit"].includes(keywordOf(value));
  if (clears && plainKey(key) === "model") return [key, "inherit"];
  if (clears && plainKey(key) === "fallbackmodels") return [key, []];
  return clears && plainKey(key) === "tools" ? [`tools: ${keywordOf(value)}`, value] : [key, value];
}

function overridesIn(file: string, fromProject: boolean): Override[] {
  // Pi reports its own settings when they cannot be read.
  const text = attempt(() => readTextFile(file));
  if (!text?.includes("agentOverrides")) return [];
  const all: unknown = JSON.parse(text)?.subagents?.agentOverrides ?? {};
  if (!isObject(all)) throw wrong("agentOverrides", "an object", all);
  return Object.entries(all).map(([name, own]) => {
    const fields: Fields = isObject(own) ? Object.entries(own).map(inBelaysKeys) : [["enabled", own]];
    return { agent: name.trim().toLowerCase(), file, fromProject, fields };
  });
}

/** The user's, and then a trusted project's. */
export function agentOverrides({ agentDir, cwd, trusted }: Sources): { overrides: Override[]; problems: Problem[] } {
  const problems: Problem[] = [];
  const overrides = [agentDir, ...(trusted ? [join(cwd, ".pi")] : [])].flatMap((folder) => {
    const file = join(folder, "settings.json");
    try {
      return overridesIn(file, folder !== agentDir);
    } catch (error) {
      problems.push({ file, message: `Its "agentOverrides" are not read: ${oneLine(messageOf(error), 200)}` });
      return [];
    }
  });
  return { overrides, problems };
}
