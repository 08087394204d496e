// What workflows for other tools call the fields of a task.

import { agentFiles, stemOf } from "../agents/files.ts";
import { agentFolders } from "../agents/folders.ts";
import { splitFile, topLevelTexts } from "../agents/front-matter.ts";
import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import { readTask, type Task } from "../contract/task.ts";
import { isBlank, words } from "../contract/values.ts";
import type { Launcher } from "../runs/service.ts";
import { attempt } from "../text/plain.ts";

const BUILT_IN = new Map([
  ["general-purpose", "general"],
  ["explore", "scout"],
  ["plan", "planner"],
]);

const nameIn = (file: string): string =>
  attempt(() => topLevelTexts(splitFile(readTextFile(file) ?? "").front).get("name")) || stemOf(file);

/**
 * Gives the agent that an `agentType` means, and reads the agent files at most once. An agent file of that name wins
 * over Belay's stand-in, since it may grant less.
 */
export function agentTypes({ parent, isTrusted }: Launcher): (type: unknown) => unknown {
  const { agentDir, cwd } = parent;
  let names: Set<string> | undefined;
  return (type) => {
    const name = String(type).trim().toLowerCase();
    if (!BUILT_IN.has(name)) return type;
    if (!names) {
      const folders = agentFolders({ agentDir, cwd, trusted: isTrusted, packages: parent.packages() });
      names = new Set(agentFiles(folders, "both").files.map(({ file }) => nameIn(file).toLowerCase()));
    }
    return names.has(name) ? type : BUILT_IN.get(name);
  };
}

export function taskOf(text: unknown, options: Record<string, unknown>, agentFor: (type: unknown) => unknown): Task {
  const { phase: _logged, agentType, effort, gate, choice, label, title, resume, ...fields } = options;
  if (!isBlank(resume))
    throw new Refusal('"resume" is not supported in a step. Start a new child, and give it the earlier answer.');
  const set = (field: string, written: string, value: unknown): void => {
    if (isBlank(value)) return;
    if (!isBlank(fields[field])) throw new Refusal(`"${field}" and "${written}" are both given. Keep one.`);
    fields[field] = value;
  };
  set("agent", "agentType", agentFor(agentType));
  set("thinking", "effort", effort);
  set("verify", "gate", gate);
  set("name", "label", [label, title].filter((part) => !isBlank(part)).join(": "));
  if (!isBlank(choice)) {
    const properties = { choice: { enum: words(choice, "choice") } };
    set("schema", "choice", { type: "object", required: ["choice"], properties });
  }
  return readTask({ ...fields, task: text });
}
