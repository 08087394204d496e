// locus-pi's model roles: names such as "smol", to which the user assigns models in a file of their own.
import { join } from "node:path";
import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import { THINKING_LEVELS } from "../contract/run.ts";
import { isObject } from "../contract/values.ts";
import { attempt, quoted } from "../text/plain.ts";

export const rolesFile = (agentDir: string): string =>
  join(process.env.PI_MODEL_ROLES_HOME ?? agentDir, "model-roles", "config.json");

function withoutThinking(name: string): [name: string, thinking?: string] {
  const thinking = THINKING_LEVELS.find((level) => name.endsWith(`:${level}`));
  return thinking ? [name.slice(0, -thinking.length - 1), thinking] : [name];
}

/** The model of a role, as `provider/id` with an optional `:thinking`. Nothing if the user has assigned none. */
export function modelOfRole(written: string, file: string): string | undefined {
  const config: unknown = attempt(() => JSON.parse(readTextFile(file) ?? "{}"));
  const roles = isObject(config) ? (config.roles ?? {}) : undefined;
  if (!isObject(roles)) throw new Refusal(`${file} is not a JSON object with "roles". Mend it or remove it.`);
  const [role, asked] = withoutThinking(written);
  const value = Object.hasOwn(roles, role) ? roles[role] : null;
  if (value === null) return undefined;
  const { model: name, thinking: beside } = isObject(value) ? value : { model: value, thinking: undefined };
  if (typeof name !== "string" || !name.includes("/"))
    throw new Refusal(`${file} gives the role ${quoted(role)} the model ${quoted(value)}. Write it as "provider/id".`);
  const [model, suffix] = withoutThinking(name.trim());
  return [model, asked ?? beside ?? suffix].filter(Boolean).join(":");
}
