// What workflows for other tools call the fields of a task.

import { agentFiles, stemOf } from "../agents/files.ts";
import { agentFolders } from "../agents/folders.ts";
import { splitFile, topLevelTexts } from "../agents/front-matter.ts";
import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import { readTask, type Task } from "../contract/task.ts";
import { flag, isBlank, oneOf, word, words, wrong } from "../contract/values.ts";
import type { Launcher } from "../runs/service.ts";
import { attempt, quoted } from "../text/plain.ts";
import { modelOfRole, rolesFile } from "./model-roles.ts";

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

/** What a step's options are read against. */
export interface OptionContext {
  agentFor(type: unknown): unknown;
  agentDir: string;
  log(line: string): void;
}

export interface StepRequest {
  task: Task;
  isolate: boolean;
  /** The name of the step whose child it continues. */
  continues?: string;
}

function modelFor(role: unknown, isRequired: boolean, { agentDir, log }: OptionContext): string | undefined {
  const file = rolesFile(agentDir);
  const model = modelOfRole(word(role, "modelRole") ?? "", file);
  if (model) return model;
  const missing = `The role ${quoted(role)} has no model in ${file}`;
  if (isRequired) throw new Refusal(`${missing}, and the step requires one. Assign it under "roles".`);
  log(`${missing}, so its step runs on the default model.`);
  return undefined;
}

export function requestOf(text: unknown, options: Record<string, unknown>, context: OptionContext): StepRequest {
  const { phase: _logged, label, title, resume, ...rest } = options;
  const { agentType, effort, gate, isolation, workspaceMode, modelRole, requireModelRole, ...others } = rest;
  const { choice, choiceFallback, ...fields } = others;
  const set = (field: string, written: string, value: unknown): void => {
    if (isBlank(value)) return;
    if (!isBlank(fields[field])) throw new Refusal(`"${field}" and "${written}" are both given. Keep one.`);
    fields[field] = value;
  };
  const continues = isBlank(resume) ? undefined : word(resume, "resume");
  const unusable = continues && Object.keys(rest).find((key) => key !== "name" && !isBlank(rest[key]));
  if (unusable)
    throw new Refusal(`${quoted(unusable)} cannot go with "resume", since the child keeps its set-up. Remove it.`);
  set("agent", "agentType", context.agentFor(agentType));
  set("thinking", "effort", effort);
  set("verify", "gate", gate);
  set("name", "label", [label, title].filter((part) => !isBlank(part)).join(": "));
  const choices = isBlank(choice) ? undefined : words(choice, "choice");
  if (choices)
    set("schema", "choice", { type: "object", required: ["choice"], properties: { choice: { enum: choices } } });
  if (!isBlank(choiceFallback) && !choices?.some((one) => one === choiceFallback))
    throw wrong("choiceFallback", 'a member of "choice"', choiceFallback);

  const isRoleRequired = !isBlank(requireModelRole) && flag(requireModelRole, "requireModelRole");
  if (isRoleRequired && (isBlank(modelRole) || !isBlank(fields.model)))
    throw new Refusal('"requireModelRole" needs a "modelRole", and no "model".');
  // As in locus-pi, a step's own model comes before its role.
  if (!isBlank(modelRole) && isBlank(fields.model))
    set("model", "modelRole", modelFor(modelRole, isRoleRequired, context));

  const isForReview =
    !isBlank(workspaceMode) &&
    oneOf(["project", "worktree", "temporary-worktree"])(workspaceMode, "workspaceMode") !== "project";
  // locus-pi never merges a worktree, so its workflows do not expect the checkout to change.
  if (isForReview) fields.apply ??= false;
  const isolate = isolation !== undefined && oneOf(["worktree"])(isolation, "isolation") !== undefined;
  return { task: readTask({ ...fields, task: text }), isolate: isolate || isForReview, continues };
}
