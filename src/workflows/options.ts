// What workflows for other tools call the fields of a task.

import { agentFiles, stemOf } from "../agents/files.ts";
import { agentFolders } from "../agents/folders.ts";
import { splitFile, topLevelTexts } from "../agents/front-matter.ts";
import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import { readTask, type Task } from "../contract/task.ts";
import { isBlank, words } from "../contract/values.ts";
import type { Launcher } from "../runs/service.ts";

const BUILT_IN = new Map([
  ["general-purpose", "general"],
  ["explore", "scout"],
  ["plan", "planner"],
]);

const namesByRun = new WeakMap<object, Set<string>>();

function nameIn(file: string): string {
  try {
    return topLevelTexts(splitFile(readTextFile(file) ?? "").front).get("name") || stemOf(file);
  } catch {
    return stemOf(file);
  }
}

/** An agent file of that name wins over Belay's stand-in, since it may grant less. */
function agentFor(type: unknown, { parent, isTrusted }: Launcher, run: object): unknown {
  const name = String(type).trim().toLowerCase();
  if (!BUILT_IN.has(name)) return type;
  if (!namesByRun.has(run)) {
    const { agentDir, cwd } = parent;
    const folders = agentFolders({ agentDir, cwd, trusted: isTrusted, packages: parent.packages() });
    namesByRun.set(run, new Set(agentFiles(folders, "both").files.map(({ file }) => nameIn(file).toLowerCase())));
  }
  return namesByRun.get(run)?.has(name) ? type : BUILT_IN.get(name);
}

/** `run` is the workflow's run, in which the agent files are read at most once. */
export function taskOf(text: unknown, options: Record<string, unknown>, launcher: Launcher, run: object): Task {
  const { phase: _logged, agentType, effort, gate, choice, label, title, resume, ...fields } = options;
  if (!isBlank(resume))
    throw new Refusal('"resume" is not supported in a step. Start a new child, and give it the earlier answer.');
  const set = (field: string, written: string, value: unknown): void => {
    if (isBlank(value)) return;
    if (!isBlank(fields[field])) throw new Refusal(`"${field}" and "${written}" are both given. Keep one.`);
    fields[field] = value;
  };
  set("agent", "agentType", agentFor(agentType, launcher, run));
  set("thinking", "effort", effort);
  set("verify", "gate", gate);
  set("name", "label", [label, title].filter((part) => !isBlank(part)).join(": "));
  if (!isBlank(choice)) {
    const properties = { choice: { enum: words(choice, "choice") } };
    set("schema", "choice", { type: "object", required: ["choice"], properties });
  }
  return readTask({ ...fields, task: text });
}
